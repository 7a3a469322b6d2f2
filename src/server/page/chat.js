// The chat's state, and what the controls do.
"use strict";

const byId = (id) => document.getElementById(id);
const client = new Client();
const picker = byId("model");
const box = byId("message");
const scroller = byId("scroller");
const tray = new Tray(byId("tray"), { onRemove: () => box.focus(), onError: showProblem });

let models = new Map();
let messages = [];
let running = null; // the AbortController of the answer being written
let storeIsEmpty = false;
let needsKey = false;
let following = true; // whether the view keeps to the end of the chat
let lastScrollTop = 0;

const inputs = () => models.get(picker.value) ?? [];
const isSpeech = () => inputs().includes("audio") && !inputs().includes("text");

function updateControls() {
  const accepted = inputs().flatMap((input) => FILE_TYPES[input] ?? []);
  byId("attach").hidden = accepted.length === 0;
  byId("files").accept = accepted.join();
  byId("files").multiple = !isSpeech();
  byId("greeting").textContent = isSpeech() ? "Attach a recording to transcribe" : "What is on your mind?";
  box.placeholder = isSpeech() ? "Names to spell (optional)" : "Message";

  const hasModel = picker.length > 0;
  picker.hidden = !hasModel;
  byId("no-models").hidden = !storeIsEmpty;
  byId("welcome").hidden = !hasModel || byId("log").hasChildNodes();
  byId("key-form").hidden = !needsKey;
  byId("composer").hidden = byId("tray").hidden = byId("keys").hidden = needsKey;
  byId("send").disabled = !hasModel;
  byId("send").hidden = running !== null;
  // A control that vanishes takes the keyboard's place with it.
  if (!running && document.activeElement === byId("stop")) box.focus();
  byId("stop").hidden = running === null;
}

function showProblem(error) {
  if (error.status !== 401) {
    byId("problem").textContent = error.message;
    return;
  }
  if (needsKey) byId("problem").textContent = "The server refused that key.";
  needsKey = true;
  updateControls();
  byId("key").focus();
}

function fitMessageBox() {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`;
}

async function loadModels() {
  byId("problem").textContent = "";
  try {
    models = await client.models();
    const chosen = picker.value;
    picker.replaceChildren(...[...models.keys()].map((id) => new Option(id, id, false, id === chosen)));
    storeIsEmpty = models.size === 0;
    needsKey = false;
    updateControls();
    if (!storeIsEmpty) box.focus();
  } catch (error) {
    showProblem(error);
  }
}

function attach(files) {
  byId("problem").textContent = "";
  for (const file of files) {
    try {
      const attachment = new Attachment(file, inputs());
      if (isSpeech()) tray.takeAll(); // it takes one recording at a time
      tray.add(attachment);
      byId("announcement").textContent = `Attached ${file.name}.`;
    } catch (error) {
      showProblem(error);
    }
  }
  box.focus();
}

function showEnd(exchange, model, reason, { timings, ran_on: ranOn }) {
  if (reason === "length") exchange.showEnding("Cut short: the token limit was reached.");
  exchange.showFigures(model, timings, ranOn);
}

// Adds the question to `conversation`.
async function chatInto(exchange, conversation, question, attachments, signal) {
  const model = picker.value;
  const parts = await Promise.all(attachments.map((attachment) => attachment.part()));
  if (question) parts.push({ type: "text", text: question });
  conversation.push({ role: "user", content: attachments.length > 0 ? parts : question });
  for await (const chunk of client.chat(model, conversation, signal)) {
    const [choice] = chunk.choices;
    exchange.add(choice.delta ?? {});
    if (choice.finish_reason) showEnd(exchange, model, choice.finish_reason, chunk);
  }
}

async function transcribeInto(exchange, prompt, recording, signal) {
  const model = picker.value;
  for await (const event of client.transcribe(model, recording.file, prompt, signal)) {
    exchange.add({ content: event.delta });
    if (event.type !== "transcript.text.done") continue;
    if (!event.text) exchange.showEnding("No speech was heard.");
    showEnd(exchange, model, event.finish_reason, event);
  }
}

// A question that got nothing goes back in the box, to be changed or sent again.
function takeBack(exchange, question, attachments) {
  exchange.element.remove();
  box.value = [question, box.value].filter(Boolean).join("\n");
  for (const attachment of [...attachments, ...tray.takeAll()]) tray.add(attachment);
  fitMessageBox();
}

async function ask(question, attachments) {
  const exchange = new Exchange(question, attachments);
  const conversation = isSpeech() ? null : [...messages]; // a transcript is no part of the chat
  const request = (running = new AbortController());
  byId("problem").textContent = "";
  byId("announcement").textContent = "Answering.";
  byId("log").append(exchange.element);
  updateControls();
  following = true;

  const answering = conversation
    ? chatInto(exchange, conversation, question, attachments, request.signal)
    : transcribeInto(exchange, question, attachments[0], request.signal);
  const failure = await answering.catch((error) => error);
  if (running !== request) return; // a new chat has begun
  running = null;

  const stopped = request.signal.aborted;
  if (failure && !exchange.answer && !exchange.reasoning) {
    takeBack(exchange, question, attachments);
    byId("announcement").textContent = stopped ? "Stopped." : "";
    // The server knows a file only by its place in the request.
    const place = new RegExp(`messages\\[${messages.length}\\]\\.content\\[(\\d+)\\][.\\w]*`);
    const message = failure.message.replace(place, (text, index) => attachments[index]?.file.name ?? text);
    if (!stopped) showProblem({ message, status: failure.status });
  } else {
    if (stopped) exchange.showEnding("Stopped.");
    else if (failure) exchange.showError(failure.message);
    exchange.finish();
    // The template decides whether old reasoning is read again.
    const reasoning = exchange.reasoning ? { reasoning_content: exchange.reasoning } : {};
    if (conversation) messages = [...conversation, { role: "assistant", content: exchange.answer, ...reasoning }];
    byId("announcement").textContent = exchange.spoken;
  }
  updateControls();
}

// Once a frame: scrolling at each token would lay the text out each time, and fall behind a fast model.
new ResizeObserver(() => {
  if (following) scroller.scrollTop = scroller.scrollHeight;
}).observe(byId("log"));

scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
  following = atEnd || (following && scroller.scrollTop >= lastScrollTop);
  lastScrollTop = scroller.scrollTop;
});

// An opened fold would otherwise push its own start out of sight.
byId("log").addEventListener("click", (event) => {
  if (!running && event.target.matches("summary")) following = false;
});

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  const question = box.value;
  if (running || !picker.value || (!question.trim() && tray.size === 0)) return;
  if (isSpeech() && tray.size !== 1) {
    showProblem(new Error("This is a speech model. Attach one recording for it to transcribe."));
    return;
  }
  box.value = "";
  fitMessageBox();
  box.focus();
  ask(question, tray.takeAll());
});

picker.addEventListener("change", updateControls);

byId("attach").addEventListener("click", () => byId("files").click());

byId("files").addEventListener("change", ({ target }) => {
  attach(target.files);
  target.value = ""; // or choosing the same file again would be no change
});

document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // An office program puts a picture of copied text beside the text.
  if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach(files);
});

// Left to itself, the browser would open a dropped file in place of the chat.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") attach(event.dataTransfer.files);
  });
}

box.addEventListener("input", fitMessageBox);

box.addEventListener("keydown", (event) => {
  // An input method's Enter picks a word, and a touch keyboard has no Shift+Enter for a new line.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  byId("composer").requestSubmit();
});

byId("stop").addEventListener("click", () => running?.abort());

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) running?.abort();
});

byId("new-chat").addEventListener("click", () => {
  running?.abort();
  running = null;
  messages = [];
  tray.takeAll();
  byId("log").replaceChildren();
  byId("announcement").textContent = "New chat.";
  updateControls();
  loadModels(); // the store may have changed
});

byId("look-again").addEventListener("click", loadModels);

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  client.useKey(byId("key").value.trim());
  byId("key").value = "";
  loadModels();
});

loadModels();
