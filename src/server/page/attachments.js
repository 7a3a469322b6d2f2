// Images and recordings that go with a message.
"use strict";

const MAX_FILE_BYTES = 32 * 2 ** 20; // the server's limit on a whole request
const FILE_TYPES = { image: ".jpg,.jpeg,.png,.webp", audio: ".wav,.flac,.ogg,.oga,.opus,.mp3" };

class Attachment {
  // `inputs` is what the model takes. The server tells formats by content, so a file with no type may do.
  constructor(file, inputs) {
    const type = file.type.endsWith("/ogg") ? "audio" : file.type.split("/")[0];
    this.file = file;
    this.kind = type || inputs.find((input) => input in FILE_TYPES);
    if (!(this.kind in FILE_TYPES)) throw new Error(`${file.name} is neither an image nor a recording.`);
    if (!inputs.includes(this.kind)) {
      throw new Error(`This model takes no ${this.kind === "image" ? "images" : "audio"}.`);
    }
    if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is larger than the limit of 32 MiB.`);
    this.url = new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve(reader.result);
      reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
      reader.readAsDataURL(file);
    });
  }

  // As OpenAI's chats have it.
  async part() {
    const url = await this.url;
    if (this.kind === "image") return { type: "image_url", image_url: { url } };
    const format = this.file.type === "audio/mpeg" ? "mp3" : "wav";
    return { type: "input_audio", input_audio: { data: url.slice(url.indexOf(",") + 1), format } };
  }

  // A new list item each time.
  preview() {
    const item = document.createElement("li");
    const view = item.appendChild(document.createElement(this.kind === "image" ? "img" : "audio"));
    if (this.kind === "image") {
      view.alt = view.title = this.file.name;
    } else {
      view.controls = true;
      view.setAttribute("aria-label", this.file.name);
      item.appendChild(document.createElement("span")).textContent = this.file.name;
    }
    this.url.then((url) => (view.src = url), () => {}); // the tray reports that
    return item;
  }
}

// What waits for the next message.
class Tray {
  #list;
  #attachments = [];

  constructor(list, { onRemove, onError }) {
    this.#list = list;
    this.onRemove = onRemove;
    this.onError = onError;
  }

  get size() {
    return this.#attachments.length;
  }

  add(attachment) {
    const item = attachment.preview();
    const remove = () => {
      this.#attachments = this.#attachments.filter((other) => other !== attachment);
      item.remove();
    };
    const button = item.appendChild(document.createElement("button"));
    button.type = "button";
    button.textContent = "×";
    button.setAttribute("aria-label", `Remove ${attachment.file.name}`);
    button.addEventListener("click", () => {
      remove();
      this.onRemove();
    });
    attachment.url.catch((error) => {
      remove();
      this.onError(error);
    });
    this.#attachments.push(attachment);
    this.#list.append(item);
  }

  takeAll() {
    this.#list.replaceChildren();
    return this.#attachments.splice(0);
  }
}
