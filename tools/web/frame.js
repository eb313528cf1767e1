// What surrounds every screen: the tabs, the state of the connection, and the request for a token.
import { h } from "./dom.js";
import { moment } from "./format.js";
import { address } from "./place.js";
import { themeButton } from "./theme.js";
import { notice, usable } from "./widgets.js";

function pulse(readings) {
  if (readings.trouble) return h("span.pulse.warn", "stale");
  return readings.data.overview ? h("span.pulse.good", "live") : h("span.pulse", "connecting");
}

export function header(sections, current, readings) {
  const overview = usable(readings.data.overview);
  const tab = ([section, { label }]) =>
    h("a", { href: address(section), "aria-current": section === current && "page" }, label);
  return h("header",
    h("a.brand", { href: address("fleet") }, h("img", { src: "icon.svg", alt: "" }), "mesh"),
    h("nav", Object.entries(sections).map(tab)),
    h("div.standing",
      overview && [
        h("span", { title: `Term ${overview.term}` },
          "leader ", h("b", { id: "leader" }, overview.leader ?? "none")),
        h("span", { title: `Seen through ${overview.self}` }, "user ", h("b", overview.user))],
      pulse(readings),
      themeButton()));
}

export function warnings(readings) {
  const since = readings.freshMs === null ? "" : ` since ${moment(readings.freshMs)}`;
  return h("div.warnings", { role: "status" },
    readings.trouble &&
      notice("warn", `Not up to date${since}`, `${readings.trouble}. The page keeps trying.`),
    (readings.data.overview?.warnings ?? []).map((text) => notice("warn", "Warning", text)));
}

export function tokenForm(refusal, onToken) {
  const onsubmit = (event) => {
    event.preventDefault();
    onToken(event.target.elements.token.value);
  };
  return h("form.card.entrance", { onsubmit },
    h("img", { src: "icon.svg", alt: "" }),
    h("h1", "This page needs a token"),
    h("p", "Run ", h("code", "mesh web"), " and open the address it prints, or paste it here."),
    refusal && notice("bad", "Refused", refusal),
    h("div.row",
      h("input", {
        name: "token", type: "password", required: true, autocomplete: "off", "aria-label": "Token",
      }),
      h("button", "Open")));
}
