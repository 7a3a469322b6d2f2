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

  async models() {
    const response = await this.#request("v1/models", { cache: "no-store" });
    return (await response.json()).data.map((model) => model.id);
  }

  // Yields the answer's chunks. Aborting `signal` hangs up, at which the server cancels the request.
  async *chat(model, messages, signal) {
    const response = await this.#request("v1/chat/completions", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ model, messages, stream: true }),
      signal,
    });
    for await (const data of eventsIn(response.body)) {
      const chunk = JSON.parse(data);
      if (chunk.error) throw new ServerError(chunk.error.message);
      if (chunk.choices?.length) yield chunk;
    }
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

// The data of each server-sent event, up to [DONE].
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
      yield data;
    }
  }
}
