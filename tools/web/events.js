// The fleet's recent history, newest first.
import { h } from "./dom.js";
import { moment } from "./format.js";
import { badge, chips, jobLink, memberLink, paged, quiet, search, serviceLink, table, when }
  from "./widgets.js";

const mostEvents = 1000;
const groups = {
  members: ["joined", "returned", "lost", "removed", "mode"],
  elections: ["elected"],
  leases: ["stolen", "expired"],
  moves: ["moved", "put_back"],
  policy: ["policy"],
};

function subject(event) {
  if (event.job) return jobLink(event.job, `job ${event.job}`);
  return event.service ? serviceLink(event.service) : event.member && memberLink(event.member);
}

export function eventTable(events, { links }) {
  const newest = [...events].sort((one, other) => other.serial - one.serial);
  return paged("events", newest, 50, (page) => table(page, (event) => event.serial, [
    ["Time", (event) => quiet(moment(event.time_ms))],
    ["Event", (event) => badge(event.kind.replace("_", " "))],
    ["What happened", (event) => event.text, "wide"],
    links && ["See", subject],
  ], "No event to show."));
}

export const eventsScreen = {
  routes: () => ({ events: `events?limit=${mostEvents}` }),
  draw(data, { choices: { about, match = "" } }) {
    const kinds = Object.hasOwn(groups, about) ? groups[about] : null;
    const chosen = (event) => (kinds?.includes(event.kind) ?? true) &&
      event.text.toLowerCase().includes(match.toLowerCase());
    const options = [["", "all"], ...Object.keys(groups).map((name) => [name, name])];
    return [
      h("div.heading", h("h1", "Events"), chips("about", options, { events: null }),
        search("match", "Find in events", { events: null })),
      h("section.card",
        when(data.events, ({ events }) => eventTable(events.filter(chosen), { links: true })))];
  },
};
