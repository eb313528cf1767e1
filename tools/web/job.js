// One job: how far it is, who does the work, what failed, and why it waits.
import { h } from "./dom.js";
import { bytes, count, counted, dash, moment, percent, rate, span } from "./format.js";
import { isActive, jobName, progressBar } from "./jobs.js";
import { picture } from "./picture.js";
import { rateChart } from "./rate_chart.js";
import { scoreTable } from "./scores.js";
import { timeline, timelineLegend } from "./timeline.js";
import { badge, bar, card, clipped, facts, jobLink, memberLink, meter, notice, paged, quiet, table,
  tile, when } from "./widgets.js";

const mostFailures = 20;

function reasons(job) {
  const waits = job.state === "running" ? "Why no more of it runs" : "Why it waits";
  return [
    job.never && notice("bad", "No member could run it", job.never),
    isActive(job) && job.waiting !== job.never && job.waiting &&
      notice(job.state === "running" ? "" : "warn", waits, job.waiting),
    job.reason && notice(job.state === "cancelled" ? "" : "bad", "Why it ended", job.reason),
    job.picture_trouble && notice("warn", "Image", job.picture_trouble)];
}

function totals(job) {
  const whole = job.items === null ? "endless" : `of ${counted(job.items, "item")}`;
  return h("div.tiles",
    tile("Progress", percent(job.progress), progressBar(job)),
    tile("Done", count(job.done), whole),
    tile("Failed", h("span", { class: job.failed > 0 && "bad" }, count(job.failed)),
      `${count(job.retried)} retried`),
    isActive(job) && tile("Rate", rate(job.rate), `${count(job.leased)} leased`),
    isActive(job) && job.eta_s !== null
      ? tile("Time left", span(job.eta_s), `${span(job.elapsed_s)} so far`)
      : tile("Elapsed", span(job.elapsed_s)),
    tile("Duplicates", count(job.dupes), job.stolen !== null && `${count(job.stolen)} stolen`));
}

function shares(job) {
  const all = job.shares.reduce((sum, share) => sum + share.done, 0) || 1;
  const most = job.shares.reduce((top, share) => Math.max(top, share.done), 1);
  const variants = (share) => (share.variants ?? []).map((one) => one.variant).join(", ");
  return paged("shares", job.shares, 8, (page) => table(page, (share) => share.member, [
    ["Member", (share) => [memberLink(share.member), " ", quiet(variants(share))]],
    ["Share", (share) => meter(bar([[share.done / most]]), percent(share.done / all)), "wide"],
    ["Done", (share) => count(share.done), "number"],
    isActive(job) && ["Leased", (share) => count(share.leased), "number"],
    isActive(job) && ["Rate", (share) => rate(share.rate), "number"],
  ], "No member has run any of it."));
}

function failure(one, place) {
  const output = (name) => one[name] && h("div.output", quiet(name), h("pre", one[name]));
  const where = [one.member && `on ${one.member}`, counted(one.attempts, "attempt")];
  const remark = (one.unread && "Not all of its output could be fetched.") ||
    (one.cut && "Only the end of its output is shown.") ||
    (!one.stdout && !one.stderr && "No output was kept.");
  return h("details.failure", { key: one.item, open: place === 0 },
    h("summary", h("b", `Item ${one.item}`), h("span.bad", one.why || `result ${one.result}`),
      quiet(where.filter(Boolean).join(", "))),
    (one.value ?? "") !== "" && String(one.value) !== String(one.item) && output("value"),
    output("stderr"), output("stdout"),
    remark && h("div.output", quiet(remark)));
}

function failures(job, reading) {
  const shown = reading?.failures?.length;
  const rest = [`The first ${shown} of ${count(job.failed)}; see `,
    h("code", `mesh results ${job.id} --failed`)];
  return card("Failures", shown < job.failed && rest,
    when(reading, (found) => found.failures.map(failure)));
}

function ranks(job) {
  const past = `${counted(job.launches, "start")}, ${counted(job.checkpoints, "checkpoint")}`;
  return card("Ranks", past,
    paged("ranks", job.gang, 16, (page) => table(page, (one) => one.rank, [
      ["Rank", (one) => one.rank, "number"],
      ["Member", (one) => memberLink(one.member), "wide"],
      ["Starts", (one) => count(one.starts), "number"],
      ["Crashes", (one) => count(one.crashes), "number"],
      ["Saved", (one) => bytes(one.saved_bytes), "number"],
    ], "Its ranks have no places yet.")));
}

function gangEvents(job) {
  const newest = job.events.map((one, serial) => ({ ...one, serial })).reverse();
  return card("History", "newest first",
    paged("history", newest, 16, (page) => table(page, (one) => one.serial, [
      ["Time", (one) => quiet(moment(one.time * 1000))],
      ["What happened", (one) => one.text, "wide"],
    ], "Nothing to report.")));
}

function particulars(job) {
  const needs = [job.cpus && counted(job.cpus, "core"), job.mem_bytes && bytes(job.mem_bytes),
    job.gpus && counted(job.gpus, "GPU"),
    ...job.resources.map((one) => `${one.name} ${count(one.amount)}`)];
  return facts([
    ["Command", job.command && h("code", job.command)],
    ["Folder", job.cwd && h("code", job.cwd)],
    ["Each item needs", needs.filter(Boolean).join(", ")],
    ["Only on", job.on.join(", ")],
    ["Selects", job.select],
    ["After", job.after.length > 0 &&
      job.after.map((one) => [jobLink(one.job, `#${one.job}`), ` (${one.when}) `])],
    ["Project", job.project],
    ["Priority", job.priority],
    ["Running at most", job.max_running],
    ["Preempted", job.preempted > 0 && count(job.preempted)],
    ["CPU time", job.cpu_s ? span(job.cpu_s) : dash],
    ["GPU time", job.gpu_s ? span(job.gpu_s) : dash],
    ["Peak memory", bytes(job.peak_rss_bytes)]]);
}

function page(job, data) {
  const history = data.leases?.leases?.length > 0 && data.leases;
  const begun = history || job.state === "running" || job.done + job.failed > 0;
  const memory = history.since_ms > job.submitted_ms + 2000 &&
    `recorded since ${moment(history.since_ms)}`;
  const charts = [
    card("Rate", "items a second, smoothed", when(data.leases, (found) => rateChart(found, job))),
    card("Shares", counted(job.shares.length, "member"), shares(job))];
  return [
    h("div.heading.title", h("h1", quiet(`#${job.id}`), clipped(jobName(job))), badge(job.state),
      h("div.aside", `${job.user} · queue ${job.queue} · submitted ${moment(job.submitted_ms)}`)),
    reasons(job),
    totals(job),
    begun && h("div.pair", { class: job.has_image && "pictured" }, job.has_image
      ? [h("div.stack", charts), card("Image", isActive(job) && "so far", picture(job))]
      : charts),
    begun && card("Leases", [memory && h("span", memory), timelineLegend()],
      when(data.leases, (found) => timeline(found, job))),
    job.failed > 0 && failures(job, data.failures),
    job.gang && h("div.pair", ranks(job), gangEvents(job)),
    h("div.pair",
      job.scores.length > 0 && card("Where it can run", null, scoreTable(job.scores)),
      card("Details", null, particulars(job)))];
}

export const jobScreen = {
  routes({ subject }) {
    const job = `jobs/${encodeURIComponent(subject)}`;
    return { job, leases: `${job}/leases`, failures: `${job}/failures?limit=${mostFailures}` };
  },
  draw: (data) => when(data.job, (job) => page(job, data)),
};
