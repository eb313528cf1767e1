// The parts that screens are made of.
import { h } from "./dom.js";
import { count, dash } from "./format.js";
import { address, choose, choosing, chosenNumber, here } from "./place.js";

// A search opens a new stream, so it waits for a pause in the typing.
const typingPauseMs = 150;
let typing = 0;

const tones = {
  good: ["up", "done", "open", "joined", "returned", "placed", "moved", "resumed"],
  busy: ["running", "starting", "moving", "joining", "leader", "elected"],
  warn: ["pending", "held", "cordoned", "draining", "closed", "expired", "put back", "paused"],
  bad: ["failed", "lost", "deadline"],
  odd: ["stolen", "policy", "proposed"],
};

export const toneOf = (word) => Object.keys(tones).find((tone) => tones[tone].includes(word));
export const badge = (word, tone = toneOf(word)) => h("span.badge", { class: tone }, word);
export const quiet = (...text) => h("span.quiet", text);
export const empty = (text) => h("p.empty", text);
export const notice = (tone, title, text) => h("p.notice", { class: tone }, h("b", title), text);
// One line, cut to the room that there is.
export const clipped = (text) => h("span.clipped", { title: text }, text);

export const jobLink = (id, ...text) => h("a", { href: address("jobs", id) }, text);
export const serviceLink = (name) => h("a", { href: address("services", name) }, name);
export const memberLink = (name) =>
  name ? h("a", { href: address("fleet", "", { match: name }) }, name) : dash;

// For what changes the page other than a reading or the address.
export const redraw = () => dispatchEvent(new Event("redraw"));

export const usable = (reading) => (reading?.error === undefined ? reading : undefined);

// Draws a reading once it has come, or else says why it has not.
export function when(reading, draw) {
  if (reading === undefined) return h("p.empty.loading", "Loading…");
  if (reading.error === undefined) return draw(reading);
  const title = { 403: "Not allowed", 404: "Not found" }[reading.status] ?? "Not available";
  return notice(reading.status === 403 ? "" : "warn", title, reading.error);
}

export function card(title, aside, ...content) {
  return h("section.card", { key: title, "aria-label": title },
    h("div.heading", h("h2", title), h("div.aside", aside)), content);
}

export function tile(label, value, ...below) {
  return h("div.card.tile", { key: label },
    h("div.label", label), h("div.value", value), h("div.below", below));
}

// Each part is [fraction, tone]. `mark` is a fraction at which to draw a line.
export function bar(parts, mark) {
  const width = (part) => `${(100 * Math.min(1, Math.max(0, part || 0))).toFixed(1)}%`;
  return h("div.bar",
    parts.map(([part, tone]) => h("i", { class: tone, style: { width: width(part) } })),
    mark !== undefined && h("u", { style: { left: width(mark) } }));
}

export const meter = (drawing, text) => h("div.meter", drawing, h("span", text));

// Each fact is [label, value]; one without a value is left out.
export function facts(list) {
  const has = ([, value]) => ![null, undefined, false, "", dash].includes(value);
  return h("dl.facts", list.filter(has).map(([label, value]) =>
    h("div", { key: label }, h("dt", label), h("dd", value))));
}

// Each column is [heading, cell(row), class], or false. The classes are "number", "wide" for one
// that takes the spare room and may wrap, and "gauge".
export function table(rows, keyOf, columns, whenEmpty) {
  if (rows.length === 0) return empty(whenEmpty);
  const shown = columns.filter(Boolean);
  return h("div.scroller", h("table",
    h("thead", h("tr", shown.map(([heading, , kind]) => h("th", { class: kind }, heading)))),
    h("tbody", rows.map((row) => h("tr", { key: keyOf(row) },
      shown.map(([, cell, kind]) => h("td", { class: kind }, cell(row))))))));
}

// A link that changes some choices, and is disabled without any.
export function step(label, changes) {
  return h("a.step", { href: changes && choosing(changes), "aria-disabled": !changes && "true" },
    label);
}

// The choice `name` holds the offset of the page.
export function pager(name, offset, size, total) {
  if (offset === 0 && total <= size) return null;
  const range = `${count(offset + 1)}–${count(Math.min(total, offset + size))}`;
  return h("div.pager",
    quiet(offset < total ? `${range} of ${count(total)}` : `${count(total)} in all`),
    step("Previous", offset > 0 && { [name]: Math.max(0, Math.min(offset, total) - size) || null }),
    step("Next", offset + size < total && { [name]: offset + size }));
}

// Draws one page of a list that is here in full.
export function paged(name, rows, size, draw) {
  const offset = chosenNumber(name) < rows.length ? chosenNumber(name) : 0;
  return [draw(rows.slice(offset, offset + size)), pager(name, offset, size, rows.length)];
}

// A box whose text is the choice `name`. Typing also makes the changes in `resets`.
export function search(name, placeholder, resets = {}) {
  const oninput = ({ target }) => {
    clearTimeout(typing);
    const apply = () => target.isConnected && choose({ ...resets, [name]: target.value.trim() });
    typing = setTimeout(apply, typingPauseMs);
  };
  return h("input", {
    type: "search", name, placeholder, "aria-label": placeholder, autocomplete: "off",
    maxlength: 100, value: here().choices[name] ?? "", oninput,
  });
}

// Each option is [value, label...].
export function chips(name, options, resets = {}, current = here().choices[name] ?? "") {
  return h("div.chips", options.map(([value, ...label]) => h("a", {
    key: value, href: choosing({ ...resets, [name]: value }),
    "aria-current": value === current && "true",
  }, label)));
}
