// The latest answer for each route that the screen watches, and how far it can be trusted.
import { Stream } from "./stream.js";

export class Readings {
  // By the screen's name for the route: its JSON, or {error, status}, or nothing yet.
  data = {};
  // Why the token was not taken.
  refusal = null;
  // When the fleet last answered with nothing amiss.
  freshMs = null;

  #stream = null;
  #watched = "";
  #broken = null;
  #outages = new Map();
  // By name, the route that the last good answer came from.
  #sources = new Map();

  constructor(onChange) {
    this.onChange = onChange;
  }

  // Why what is shown may be out of date; null if it is not.
  get trouble() {
    if (this.#broken) return this.#broken;
    const overview = this.data.overview;
    if (overview?.leader === null) return "the fleet has no leader";
    if (Object.values(this.data).some((one) => one?.stale)) return "the leader does not answer";
    return this.#outages.values().next().value ?? overview?.error ?? null;
  }

  // What was read under the same name stays until it is replaced, so that paging does not flicker.
  watch(routes) {
    if (JSON.stringify(routes) === this.#watched) return;
    this.stop();
    this.#watched = JSON.stringify(routes);
    this.refusal = null;
    const names = Object.keys(routes);
    for (const name of this.#outages.keys()) if (!(name in routes)) this.#outages.delete(name);
    const telling = (change) => (...news) => {
      change(...news);
      this.onChange();
    };
    this.#stream = new Stream(Object.values(routes), {
      reading: telling((index, json) => this.#take(names[index], routes[names[index]], json)),
      broken: telling((why) => (this.#broken = why)),
      refused: telling((why) => (this.refusal = why)),
    });
  }

  stop() {
    this.#stream?.close();
    this.#watched = "";
  }

  forgetScreen() {
    this.data = { overview: this.data.overview };
  }

  // While a route is unavailable, its last good answer stands in for it.
  #take(name, route, json) {
    this.#broken = null;
    if (json.status === 503 && this.data[name] && this.#sources.get(name) === route) {
      this.#outages.set(name, json.error);
    } else {
      this.#outages.delete(name);
      this.#sources.set(name, json.error === undefined ? route : null);
      this.data[name] = json;
    }
    if (!this.trouble) this.freshMs = Date.now();
  }
}
