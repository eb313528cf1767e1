// Queues, fair shares, limits and resources, and why each waiting job waits.
import { h } from "./dom.js";
import { bytes, count, dash, moment, percent, span } from "./format.js";
import { jobName, obstacle } from "./jobs.js";
import { address, chosenNumber, withQuery } from "./place.js";
import { badge, bar, card, clipped, jobLink, memberLink, meter, paged, quiet, step, table, usable,
  when } from "./widgets.js";

const jobsPerPage = 25;
const waitingStates = ["pending", "held", "running"];

function queueTable(queues) {
  const rules = (one) => [one.description, one.users && `for ${one.users.join(", ")}`,
    one.hosts && `on ${one.hosts.join(", ")}`,
    one.preempts.length > 0 && `preempts ${one.preempts.join(", ")}`].filter(Boolean).join(" · ");
  return paged("queues", queues, 20, (page) => table(page, (one) => one.name, [
    ["Queue", (one) => [h("b", one.name), one.default && one.name !== "default" &&
      quiet(" (default)")]],
    ["State", (one) => badge(one.state)],
    ["About", (one) => quiet(clipped(rules(one))), "wide"],
    ["Order", (one) => one.order],
    ["Priority", (one) => one.priority, "number"],
    ["Time limit", (one) => span(one.max_run_time_s), "number"],
    ["Running", (one) => count(one.running_jobs), "number"],
    ["Waiting", (one) => count(one.waiting_jobs), "number"],
    ["Cores", (one) => count(one.cpus), "number"],
    ["Memory", (one) => (one.mem_bytes ? bytes(one.mem_bytes) : dash), "number"],
    ["GPUs", (one) => (one.gpus ? count(one.gpus) : dash), "number"],
  ], "There are no queues."));
}

function shareTable(shares) {
  const drawing = (one) => bar([[one.used, one.used > one.share + 0.01 && "warn"]], one.share);
  return paged("shares", shares, 12, (page) => table(page, (one) => `${one.queue} ${one.name}`, [
    ["Queue", (one) => one.queue],
    ["Who", (one) => one.name || dash],
    ["Has had", (one) => meter(drawing(one), percent(one.used)), "wide"],
    ["Due", (one) => percent(one.share), "number"],
    ["Weight", (one) => count(one.weight), "number"],
    ["Cores", (one) => count(one.cpus), "number"],
  ], "No queue is being shared out."));
}

function usage(used, most, format = count) {
  return meter(bar([[used / most, used >= most && "warn"]]), `${format(used)} of ${format(most)}`);
}

function limitTable(limits) {
  const scope = (one) =>
    one.scope || (one.each.length > 0 ? `each ${one.each.join(" and ")}` : "in total");
  const key = (one) => `${one.name} ${one.resource} ${one.scope}`;
  return paged("limits", limits, 12, (page) => table(page, key, [
    ["Limit", (one) => h("span", { title: `Covers ${one.covers}` }, one.name)],
    ["For", scope],
    ["Of", (one) => one.resource],
    ["In use", (one) => usage(one.used, one.most, one.resource === "mem" ? bytes : count), "wide"],
  ], "The policy sets no limits."));
}

function resourceTable(resources) {
  const key = (one) => `${one.name} ${one.member}`;
  return paged("resources", resources, 12, (page) => table(page, key, [
    ["Resource", (one) => one.name],
    ["On", (one) => (one.member ? memberLink(one.member) : "the whole fleet")],
    ["In use", (one) => usage(one.used, one.amount), "wide"]]));
}

// Each state comes as a page of its own. Together they are complete down to the highest id at
// which one of them breaks off.
function waitingJobs(pages) {
  const floor = Math.max(0, ...pages.map(({ more, jobs }) => (more && jobs.at(-1)?.id) || 0));
  const jobs = pages.flatMap((page) => page.jobs)
    .filter((job) => job.id >= floor && (job.state !== "running" || obstacle(job)))
    .sort((one, other) => other.id - one.id);
  const before = chosenNumber("before");
  return [
    table(jobs, (job) => job.id, [
      ["Job", (job) => jobLink(job.id, h("span.name", clipped(`#${job.id} ${jobName(job)}`)))],
      ["State", (job) => badge(job.state)],
      ["User", (job) => h("a", { href: address("jobs", "", { user: job.user }) }, job.user)],
      ["Queue", (job) => job.queue],
      ["Why", (job) => h("span", { class: job.never && "bad" }, obstacle(job) || dash), "wide"],
      ["Submitted", (job) => quiet(moment(job.submitted_ms)), "number"],
    ], floor > 0 ? "None of the newest jobs waits." : "No job waits."),
    (floor > 0 || before > 0) && h("div.pager",
      step("Newest", before > 0 && { before: null }),
      step("Older", floor > 0 && { before: floor }))];
}

export const queuesScreen = {
  routes: () => Object.fromEntries([["queues", "queues"], ...waitingStates.map((state) => [state,
    withQuery("jobs", { state, before: chosenNumber("before") || null, limit: jobsPerPage })])]),
  draw(data) {
    const policy = usable(data.queues);
    const pages = waitingStates.map((state) => data[state]);
    const lacking = pages.findIndex((page) => !usable(page));
    return [
      h("div.heading", h("h1", "Queues"),
        policy?.version > 0 && h("div.aside", `policy version ${policy.version}`)),
      h("section.card", when(data.queues, ({ queues }) => queueTable(queues))),
      card("Why jobs wait", null, lacking < 0 ? waitingJobs(pages) : when(pages[lacking])),
      policy && h("div.pair",
        card("Fair shares", "the line marks what is due",
          shareTable(policy.queues.flatMap((queue) => queue.shares))),
        card("Limits", null, limitTable(policy.limits))),
      policy?.resources.length > 0 && card("Resources", null, resourceTable(policy.resources))];
  },
};
