// Services with their moves and gaps, and the scheduler's decisions about them.
import { h } from "./dom.js";
import { brief, bytes, count, dash, millis, moment, rate, span } from "./format.js";
import { scoreTable } from "./scores.js";
import { badge, bar, card, clipped, facts, memberLink, meter, notice, paged, quiet, search,
  serviceLink, table, tile, usable, when } from "./widgets.js";

const decisionsRoute = "decisions?limit=200";

function home(service) {
  const members = service.members.length > 0 ? service.members : [service.member];
  return [members.map((name, place) => [place > 0 && ", ", memberLink(name)]),
    service.target && [" → ", memberLink(service.target)]];
}

function list(services) {
  const remark = (one) => (one.lost_state
    ? h("span.bad", clipped(`lost state: ${one.lost_state}`))
    : quiet(clipped(one.why ?? one.command)));
  return paged("from", services, 25, (page) => table(page, (one) => one.name, [
    ["Service", (one) => serviceLink(one.name)],
    ["State", (one) => badge(one.state)],
    ["Runs on", home],
    ["User", (one) => one.user ?? dash],
    ["About", remark, "wide"],
    ["Moves", (one) => count(one.moves), "number"],
    ["Last gap", (one) => millis(one.gap_ms), "number"],
    ["Restarts", (one) => count(one.restarts), "number"],
    ["State size", (one) => bytes(one.view_bytes), "number"],
  ], "No service to show."));
}

function decisions(reading, chosen) {
  return card("The scheduler's decisions", "newest first", when(reading, (found) => {
    const newest = found.decisions.filter(chosen).sort((one, other) => other.serial - one.serial);
    return paged("decisions", newest, 15, (page) => table(page, (one) => one.serial, [
      ["Time", (one) => quiet(moment(one.time_ms))],
      ["Service", (one) => (one.service ? serviceLink(one.service) : dash)],
      ["Decision", (one) => badge(one.event)],
      ["Grounds and scores", (one) => one.text, "wide"],
    ], "It has decided nothing yet."));
  }));
}

function moves(reading, chosen) {
  const found = (usable(reading)?.events ?? [])
    .filter((one) => one.kind === "moved" && chosen(one)).reverse();
  const longest = Math.max(1e-3, ...found.map((one) => one.gap_ms));
  return found.length > 0 && card("Recent moves", "the gap is how long the service did not answer",
    paged("moves", found, 8, (page) => table(page, (one) => one.serial, [
      ["Time", (one) => quiet(moment(one.time_ms))],
      ["Service", (one) => serviceLink(one.service)],
      ["From", (one) => memberLink(one.member)],
      ["To", (one) => memberLink(one.other)],
      ["Gap", (one) => meter(bar([[one.gap_ms / longest]]), millis(one.gap_ms)), "wide"]])));
}

export const servicesScreen = {
  routes: () => ({ services: "services", decisions: decisionsRoute, events: "events?limit=500" }),
  draw(data, { choices: { match = "" } }) {
    const chosen = (one) => (one.service ?? one.name ?? "").includes(match);
    return [
      h("div.heading", h("h1", "Services"), search("match", "Find a service", { from: null })),
      data.services?.paused &&
        notice("warn", "Paused", "Nothing is rebalanced until mesh sched resume."),
      h("section.card", when(data.services, ({ services }) => list(services.filter(chosen)))),
      moves(data.events, chosen),
      decisions(data.decisions, chosen)];
  },
};

function measurements(service) {
  const micros = (us) => (us === null ? dash : `${brief(us)} µs`);
  return paged("measured", service.performance, 10, (page) => table(page, (one) => one.member, [
    ["Member", (one) => memberLink(one.member), "wide"],
    ["Steps", (one) => rate(one.step_rate), "number"],
    ["A step", (one) => micros(one.step_us), "number"],
    ["Calls", (one) => rate(one.call_rate), "number"],
    ["A call", (one) => micros(one.call_us), "number"],
    ["Cores", (one) => count(one.cpus), "number"],
  ], "Nothing has been measured yet."));
}

function particulars(service) {
  const channel = (one) => `${one.name} (${one.from} → ${one.to})`;
  return facts([
    ["Runs", service.command && h("code", service.command)],
    ["Address", service.address],
    ["Project", service.project],
    ["Pinned to", service.pinned],
    ["Group", service.group],
    ["GPUs", service.gpus.map((one) => `${one.device} (share ${one.share})`).join(", ")],
    ["Epoch", service.epoch],
    ["Step", count(service.step)],
    ["Ranks", service.ranks.map((one) => `${one.member ?? dash} (${one.state})`).join(", ")],
    ["Channels", service.channels.map(channel).join(", ")]]);
}

function page(service, data) {
  const chosen = (one) => one.service === service.name;
  return [
    h("div.heading.title", h("h1", clipped(service.name)), badge(service.state),
      h("div.aside", [service.user, `queue ${service.queue}`].filter(Boolean).join(" · "))),
    service.why && notice(service.state === "failed" ? "bad" : "", "Why", service.why),
    service.lost_state && notice("bad", "It has lost state", service.lost_state),
    service.proposal &&
      notice("", `It would do better on ${service.proposal}`, service.proposal_why),
    h("div.tiles",
      tile("Runs on", home(service)),
      tile("Moves", count(service.moves)),
      tile("Last gap", millis(service.gap_ms)),
      tile("Restarts", count(service.restarts)),
      tile("State size", bytes(service.view_bytes),
        service.checkpoint_age_s !== null && `saved ${span(service.checkpoint_age_s)} ago`)),
    h("div.pair",
      card("Where it can run", null, scoreTable(service.scores)),
      card("Measured", null, measurements(service))),
    moves(data.events, chosen),
    decisions(data.decisions, chosen),
    card("Details", null, particulars(service))];
}

export const serviceScreen = {
  routes: ({ subject }) => ({
    service: `services/${encodeURIComponent(subject)}`,
    decisions: decisionsRoute,
    events: "events?limit=500",
  }),
  draw: (data) => when(data.service, (service) => page(service, data)),
};
