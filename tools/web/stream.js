// Follows some routes by server-sent events, and connects again whenever the stream breaks.
import { complaint, parse, request } from "./api.js";

// The server says something every few seconds, so a longer silence means that it is gone.
const silenceMs = 15000;
const firstPauseMs = 250;
const longestPauseMs = 4000;

export class Stream {
  #attempt = null;
  #timer = 0;
  #pauseMs = firstPauseMs;

  // Calls `listener.reading(index, json)`, `listener.broken(why)` and `listener.refused(why)`.
  // After a refusal of the token it does not try again.
  constructor(routes, listener) {
    this.routes = routes;
    this.listener = listener;
    this.#connect();
  }

  close() {
    clearTimeout(this.#timer);
    this.#attempt?.abort();
    this.#attempt = null;
  }

  async #connect() {
    const attempt = (this.#attempt = new AbortController());
    const query = this.routes.map((route) => `watch=${encodeURIComponent(route)}`).join("&");
    let why = "the server does not answer";
    let response = null;
    try {
      this.#awaitSign(attempt);
      response = await request(`stream?${query}`, attempt.signal);
      if (response.ok) await this.#read(response.body, attempt);
      else why = await complaint(response);
    } catch {
      // However it ended, the remedy is the same.
    }
    if (attempt !== this.#attempt) return;
    this.close();
    if (response?.status === 401) return this.listener.refused(why);
    this.#timer = setTimeout(() => this.#connect(), this.#pauseMs);
    this.#pauseMs = Math.min(longestPauseMs, this.#pauseMs * 2);
    this.listener.broken(why);
  }

  #awaitSign(attempt) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => attempt.abort(), silenceMs);
  }

  async #read(body, attempt) {
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (;;) {
      const { value, done } = await reader.read();
      if (done || attempt !== this.#attempt) return;
      this.#awaitSign(attempt);
      const events = (rest + value).split("\n\n");
      rest = events.pop();
      for (const event of events) this.#deliver(event.split("\n"));
    }
  }

  #deliver(lines) {
    const field = (name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
    const [index, data] = [field("event:"), field("data:")];
    if (index === undefined || data === undefined) return;
    this.#pauseMs = firstPauseMs;
    this.listener.reading(Number(index), parse(data));
  }
}
