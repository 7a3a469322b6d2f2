// Talks to the server. Paths are relative, so the page also works behind a proxy that adds a prefix.
"use strict";

class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

class Client {
  // In memory only: another program may serve this origin tomorrow, and could read the browser's storage.
  #authorization = {};

  useKey(key) {
    // A header is bytes, and fetch() throws on characters above U+00FF.
    const bytes = String.fromCharCode(...new TextEncoder().encode(key));
    this.#authorization = { Authorization: `Bearer ${bytes}` };
  }

  // From each model's name to what it takes.
  async models() {
    const response = await this.#request("v1/models", { cache: "no-store" });
    return new Map((await response.json()).data.map((model) => [model.id, model.inputs]));
  }

  // Yields the answer's chunks. Aborting `signal` hangs up, at which the server cancels the request.
  async *chat(model, messages, signal) {
    const response = await this.#request("v1/chat/completions", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ model, messages, stream: true }),
      signal,
    });
    for await (const chunk of eventsIn(response.body)) {
      if (chunk.choices?.length) yield chunk;
    }
  }

  // Likewise, the events of a transcription.
  async *transcribe(model, file, prompt, signal) {
    const body = new FormData();
    for (const [name, value] of Object.entries({ model, file, prompt, stream: true })) body.append(name, value);
    const response = await this.#request("v1/audio/transcriptions", { method: "POST", body, signal });
    yield* eventsIn(response.body);
  }

  async #request(path, options) {
    const headers = { ...options.headers, ...this.#authorization };
    const response = await fetch(path, { ...options, headers }).catch(() => {
      throw new ServerError("The server cannot be reached.");
    });
    if (response.ok) return response;
    const body = await response.json().catch(() => null);
    const message = body?.error?.message ?? `The server answered with status ${response.status}.`;
    throw new ServerError(message, response.status);
  }
}

// The JSON of each server-sent event, up to [DONE]. Throws at one that is an error.
async function* eventsIn(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new ServerError("The connection was lost before the answer ended.");
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) {
      if (!line.startsWith("data:")) continue;
      const data = line.slice("data:".length).trim();
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw new ServerError(event.error.message);
      yield event;
    }
  }
}
