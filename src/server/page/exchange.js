// One question and its answer, on the page. All that comes from the server goes in as text nodes.
"use strict";

class Exchange {
  element = document.getElementById("exchange").content.firstElementChild.cloneNode(true);

  constructor(question, attachments) {
    this.element.setAttribute("aria-busy", "true");
    this.#part(".question").textContent = question;
    this.#part(".attachments").append(...attachments.map((attachment) => attachment.preview()));
  }

  get answer() {
    return this.#part(".answer").textContent;
  }

  get reasoning() {
    return this.#part(".reasoning").textContent;
  }

  // For a screen reader, once the answer is over.
  get spoken() {
    return [".answer", ".ending", ".error"].map((part) => this.#part(part).textContent).join(" ");
  }

  add({ content, reasoning_content: reasoning }) {
    if (reasoning) {
      this.#part("details").hidden = false;
      this.#append(".reasoning", reasoning);
    }
    if (content) this.#append(".answer", content);
  }

  showFigures(model, timings, ranOn) {
    const list = this.#part(".figures");
    for (const figure of [...describeTimings(timings), describeDevices(ranOn), model]) {
      if (figure) list.appendChild(document.createElement("li")).textContent = figure;
    }
    list.hidden = false;
  }

  showEnding(text) {
    this.#part(".ending").textContent = text;
  }

  showError(text) {
    this.#part(".error").textContent = text;
  }

  finish() {
    this.element.setAttribute("aria-busy", "false");
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  // Replacing the text instead would undo the reader's selection at every token.
  #append(selector, text) {
    const part = this.#part(selector);
    if (part.firstChild) part.firstChild.appendData(text);
    else part.append(text);
  }
}

function describeTimings(timings) {
  if (!timings) return [];
  const { decoding_speed: speed, generated_tokens: count, ttft, media_time: encoding } = timings;
  return [
    speed > 0 ? `${speed.toFixed(1)} tokens/s` : "", // a single token has no speed
    count === 1 ? "1 token" : `${count} tokens`,
    `first in ${ttft.toFixed(2)} s`,
    encoding > 0 ? `encoder ${encoding.toFixed(2)} s` : "",
  ];
}

function describeDevices(ranOn) {
  const shares = Object.entries(ranOn ?? {}).sort((a, b) => b[1] - a[1]);
  if (shares.length === 1) return shares[0][0];
  return shares.map(([device, share]) => `${device} ${Math.round(100 * share)}%`).join(" + ");
}
