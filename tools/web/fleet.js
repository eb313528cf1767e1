// The fleet at a glance: its totals, each member with its load and work, and what is going on.
import { h } from "./dom.js";
import { eventTable } from "./events.js";
import { bytes, count, counted, percent, rate, span } from "./format.js";
import { jobName, progress } from "./jobs.js";
import { address, chosenNumber, withQuery } from "./place.js";
import { badge, bar, card, clipped, empty, jobLink, meter, pager, quiet, search, serviceLink, table,
  tile, usable, when } from "./widgets.js";

const membersPerPage = 24;
// More cores than this are drawn as a bar.
const mostPips = 32;
const mostLines = 5;

function totals(fleet) {
  const outOf = (part, whole) => [count(part), " ", h("small", `of ${count(whole)}`)];
  const waiting = fleet.jobs_pending === null ? null : fleet.jobs_pending + fleet.jobs_held;
  return h("div.tiles",
    tile("Members up", outOf(fleet.members_up, fleet.members), bar([
      [fleet.members_up / fleet.members, "good"], [fleet.members_lost / fleet.members, "bad"]])),
    tile("Cores lent", outOf(fleet.cpus_lent, fleet.cpus), bar([[fleet.cpus_lent / fleet.cpus]])),
    fleet.gpus > 0 && tile("GPUs lent", outOf(fleet.gpus_lent, fleet.gpus),
      bar([[fleet.gpus_lent / fleet.gpus, "odd"]])),
    tile("Jobs running", count(fleet.jobs_running),
      `${count(fleet.jobs_done)} done, ${count(fleet.jobs_failed)} failed`),
    tile("Jobs waiting", count(waiting),
      waiting > 0 && h("a", { href: address("queues") }, "See why")),
    tile("Services", count(fleet.services)));
}

function pips(lent, all, tone) {
  const drawing = all > mostPips
    ? bar([[lent / all, tone]])
    : h("div.pips", Array.from({ length: all }, (_, at) => h("i", { class: at < lent && tone })));
  return meter(drawing, `${count(lent)} of ${count(all)}`);
}

function gauges(member) {
  const line = (label, drawing, title) => h("div.gauge-line", { title }, quiet(label), drawing);
  const foreign = Math.min(member.cpu_foreign ?? 0, member.cpu_use ?? 0);
  const used = member.mem_free_bytes === null
    ? null
    : Math.max(0, member.mem_bytes - member.mem_free_bytes);
  return [
    line("Cores", pips(member.cpus_lent, member.cpus, "busy"), "Lent to jobs"),
    line("Load",
      meter(bar([[member.cpu_use - foreign], [foreign, "idle"]]), percent(member.cpu_use)),
      `Grey is the load of other programs: ${percent(member.cpu_foreign)}`),
    line("Memory", meter(bar([[used / member.mem_bytes]]), bytes(used)),
      `In use, of ${bytes(member.mem_bytes)}`),
    member.gpus > 0 && line("GPUs", pips(member.gpus_lent, member.gpus, "odd")),
    member.cards.map((one) => line(`GPU ${one.gpu}`,
      meter(bar([[one.use, "odd"]]), one.set_aside ? "set aside" : percent(one.use)),
      [one.model, bytes(one.mem_bytes), one.set_aside].filter(Boolean).join(", "))),
  ];
}

function work(member) {
  const lines = [
    ...member.work.map((one) => h("li", { key: `job ${one.job}` },
      jobLink(one.job, clipped(`#${one.job} ${one.name || one.user}`)),
      quiet(counted(one.running, "item")))),
    ...member.services.map((name) => h("li", { key: name }, serviceLink(name), quiet("service"))),
  ];
  const more = (member.jobs ?? 0) + member.services.length - mostLines;
  const nothing = (member.state === "lost" && "Out of reach") ||
    (member.jobs === null ? "Only a leader knows what runs here" : "Nothing runs here");
  return h("ul.work",
    lines.slice(0, mostLines),
    more > 0 && h("li", quiet(`and ${count(more)} more`)),
    lines.length === 0 && h("li", quiet(nothing)),
    member.set_aside.map((one) => h("li.warn",
      clipped(`Set aside for ${one.job ? `job ${one.job}` : one.user}: ${one.why}`))));
}

function memberCard(member) {
  const about = [member.address, member.arch, ...member.labels].filter(Boolean).join(" · ");
  return h("article.card.member", { key: member.id, class: member.state === "lost" && "lost" },
    h("div.heading", h("h3", clipped(member.name)),
      member.busy && badge("busy", "warn"), badge(member.role), badge(member.state)),
    h("div.about", clipped(about)),
    member.state !== "lost" && gauges(member),
    work(member));
}

function members({ total, members }) {
  return [
    members.length === 0 ? empty("No member matches.") : h("div.members", members.map(memberCard)),
    pager("from", chosenNumber("from"), membersPerPage, total)];
}

function runningJobs({ jobs }) {
  return table(jobs, (job) => job.id, [
    ["Job", (job) => jobLink(job.id, clipped(`#${job.id} ${jobName(job)}`)), "wide"],
    ["Progress", progress, "gauge"],
    ["Rate", (job) => rate(job.rate), "number"],
    ["ETA", (job) => span(job.eta_s), "number"],
  ], "No job is running.");
}

export const fleetScreen = {
  routes: ({ choices }) => ({
    members: withQuery("members",
      { offset: chosenNumber("from"), limit: membersPerPage, match: choices.match }),
    running: "jobs?state=running&limit=6",
    events: "events?limit=6",
  }),
  draw: (data) => [
    usable(data.overview) && totals(data.overview),
    h("div.heading", h("h1", "Members"), search("match", "Find a member", { from: null })),
    when(data.members, members),
    h("div.pair",
      card("Running jobs", h("a", { href: address("jobs") }, "All jobs"),
        when(data.running, runningJobs)),
      card("Recent events", h("a", { href: address("events") }, "All events"),
        when(data.events, ({ events }) => eventTable(events, { links: false })))),
  ],
};
