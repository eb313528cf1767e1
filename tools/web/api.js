// Requests to the server, with the reader's token.
import { save, saved } from "./saved.js";

// Takes a token, or a whole address that ends in one.
export function setToken(text) {
  save("token", text.replace(/^.*#token=/s, "").replace(/[^!-~]/g, ""));
}

// Moves a token out of the address bar, and so out of the history and of shared links.
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return false;
  setToken(location.hash);
  history.replaceState(null, "", "#/fleet");
  return true;
}

export const hasToken = () => Boolean(saved("token"));

export function request(route, signal) {
  const headers = { Authorization: `Bearer ${saved("token")}` };
  return fetch(`api/v1/${route}`, { headers, signal, cache: "no-store" });
}

export async function complaint(response) {
  const body = await response.json().catch(() => null);
  return body?.error ?? `the server answered with status ${response.status}`;
}

// Items and results have 64 bits, more than a number holds, so large ones keep their digits.
export function parse(text) {
  if (!/"(item|result|value)":-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (name, value, context) =>
    /^(item|result|value)$/.test(name) && /^-?\d{16,}$/.test(context?.source)
      ? context.source
      : value);
}
