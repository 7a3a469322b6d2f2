// The chat's state, and what the controls do.
"use strict";

const byId = (id) => document.getElementById(id);
const client = new Client();
const picker = byId("model");
const box = byId("message");
const scroller = byId("scroller");

let messages = [];
let running = null; // the AbortController of the answer being written
let storeIsEmpty = false;
let needsKey = false;
let following = true; // whether the view keeps to the end of the chat
let lastScrollTop = 0;

function updateControls() {
  const hasModel = picker.length > 0;
  picker.hidden = !hasModel;
  byId("no-models").hidden = !storeIsEmpty;
  byId("welcome").hidden = !hasModel || byId("log").hasChildNodes();
  byId("key-form").hidden = !needsKey;
  byId("composer").hidden = byId("keys").hidden = needsKey;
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
    const models = await client.models();
    const chosen = picker.value;
    picker.replaceChildren(...models.map((id) => new Option(id, id, false, id === chosen)));
    storeIsEmpty = models.length === 0;
    needsKey = false;
    updateControls();
    if (!storeIsEmpty) box.focus();
  } catch (error) {
    showProblem(error);
  }
}

async function streamInto(exchange, conversation, signal) {
  const model = picker.value;
  for await (const chunk of client.chat(model, conversation, signal)) {
    const [choice] = chunk.choices;
    exchange.add(choice.delta ?? {});
    if (choice.finish_reason === "length") exchange.showEnding("Cut short: the token limit was reached.");
    if (choice.finish_reason) exchange.showFigures(model, chunk.timings, chunk.ran_on);
  }
}

// A question that got nothing goes back in the box, to be changed or sent again.
function takeBack(exchange, question) {
  exchange.element.remove();
  box.value = box.value ? `${question}\n${box.value}` : question;
  fitMessageBox();
}

async function ask(question) {
  const exchange = new Exchange(question);
  const conversation = [...messages, { role: "user", content: question }];
  const request = (running = new AbortController());
  byId("problem").textContent = "";
  byId("announcement").textContent = "Answering.";
  byId("log").append(exchange.element);
  updateControls();
  following = true;

  const failure = await streamInto(exchange, conversation, request.signal).catch((error) => error);
  if (running !== request) return; // a new chat has begun
  running = null;

  const stopped = request.signal.aborted;
  if (failure && !exchange.answer && !exchange.reasoning) {
    takeBack(exchange, question);
    byId("announcement").textContent = stopped ? "Stopped." : "";
    if (!stopped) showProblem(failure);
  } else {
    if (stopped) exchange.showEnding("Stopped.");
    else if (failure) exchange.showError(failure.message);
    exchange.finish();
    // The template decides whether old reasoning is read again.
    const reasoning = exchange.reasoning ? { reasoning_content: exchange.reasoning } : {};
    messages = [...conversation, { role: "assistant", content: exchange.answer, ...reasoning }];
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
  if (running || !picker.value || !question.trim()) return;
  box.value = "";
  fitMessageBox();
  box.focus();
  ask(question);
});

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
