// The list of jobs, newest first, a page at a time.
import { h } from "./dom.js";
import { count, dash, moment, percent, rate, span } from "./format.js";
import { address, chosenNumber, withQuery } from "./place.js";
import { badge, bar, chips, clipped, jobLink, meter, quiet, search, step, table, usable, when }
  from "./widgets.js";

const jobsPerPage = 50;
const states = ["running", "pending", "held", "done", "failed", "cancelled", "deadline"];

export const jobName = (job) => job.name || job.command || `${job.user}'s job`;
export const isActive = (job) => ["held", "pending", "running"].includes(job.state);
// Why it does not run, or not all of it; empty if nothing holds it up.
export const obstacle = (job) => (isActive(job) ? job.never || job.waiting : "");

export function progressBar(job) {
  if (job.items === null) return bar([[1, "endless"]]);
  return bar([
    [job.done / job.items, { running: "busy", done: "good", failed: "good" }[job.state] ?? "idle"],
    [job.failed / job.items, "bad"],
    [job.leased / job.items, "faint"]]);
}

export const progress = (job) =>
  meter(progressBar(job), job.items === null ? "endless" : percent(job.progress));

function list({ jobs, more }, { choices }) {
  const before = chosenNumber("before");
  const title = (job) => [
    jobLink(job.id, clipped(jobName(job))),
    job.state !== "running" && obstacle(job) && quiet(clipped(obstacle(job)))];
  return [
    table(jobs, (job) => job.id, [
      ["ID", (job) => jobLink(job.id, job.id), "number"],
      ["Job", title, "wide"],
      ["State", (job) => badge(job.state)],
      ["User", (job) => job.user],
      ["Queue", (job) => job.queue],
      ["Progress", progress, "gauge"],
      ["Done", (job) => count(job.done), "number"],
      ["Failed", (job) => (job.failed ? h("b.bad", count(job.failed)) : dash), "number"],
      ["Rate", (job) => (job.state === "running" ? rate(job.rate) : dash), "number"],
      ["ETA", (job) => (isActive(job) ? span(job.eta_s) : dash), "number"],
      ["Submitted", (job) => quiet(moment(job.submitted_ms)), "number"],
    ], choices.state || choices.user || before ? "No job matches." : "There are no jobs yet."),
    (more || before > 0) && h("div.pager",
      step("Newest", before > 0 && { before: null }),
      step("Older", more && jobs.length > 0 && { before: jobs.at(-1).id }))];
}

function openById() {
  const onsubmit = (event) => {
    event.preventDefault();
    location.assign(address("jobs", event.target.elements.job.value));
  };
  return h("form", { onsubmit }, h("input.short", {
    name: "job", placeholder: "Go to ID", "aria-label": "Go to the job with this ID",
    required: true, pattern: "[0-9]+", title: "A job's number", autocomplete: "off",
  }));
}

export const jobsScreen = {
  routes: ({ choices: { state, user } }) => ({
    jobs: withQuery("jobs",
      { state, user, before: chosenNumber("before") || null, limit: jobsPerPage }),
  }),
  draw(data, place) {
    // The counts are of all users' jobs.
    const counts = !place.choices.user && usable(data.overview);
    const option = (state) => [state, state, counts && h("small", count(counts[`jobs_${state}`]))];
    return [
      h("div.heading", h("h1", "Jobs"),
        chips("state", [["", "all"], ...states.map(option)], { before: null }),
        search("user", "Only this user", { before: null }), openById()),
      h("section.card", when(data.jobs, (page) => list(page, place)))];
  },
};
