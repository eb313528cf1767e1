// A job's image, fetched again as the job goes on. An <img> cannot send the token by itself.
import { complaint, request } from "./api.js";
import { h } from "./dom.js";
import { isActive } from "./jobs.js";
import { empty, redraw } from "./widgets.js";

const pauseMs = 1000;
// The image trails the count of items, so an active job's is fetched even while that stands still.
const idlePauseMs = 5000;
const patienceMs = 60000;

let shown = { job: null };

async function refresh(image, version) {
  image.fetching = true;
  try {
    const response = await request(`jobs/${image.job}/image`, AbortSignal.timeout(patienceMs));
    if (!response.ok) throw new Error(await complaint(response));
    const blob = await response.blob();
    if (image !== shown) return;
    URL.revokeObjectURL(image.url);
    Object.assign(image, { url: URL.createObjectURL(blob), version });
  } catch (error) {
    image.trouble = error.message;
  }
  Object.assign(image, { fetching: false, fetchedMs: performance.now() });
  redraw();
  setTimeout(redraw, pauseMs);
}

// Only drawing fetches, so nothing is fetched for a screen that is not seen.
export function picture(job) {
  if (shown.job !== job.id) {
    URL.revokeObjectURL(shown.url);
    shown = { job: job.id, fetchedMs: -Infinity };
  }
  const version = `${job.done} ${job.state} ${job.picture_due}`;
  const ageMs = performance.now() - shown.fetchedMs;
  const due = version === shown.version ? isActive(job) && ageMs >= idlePauseMs : ageMs >= pauseMs;
  if (due && !shown.fetching) refresh(shown, version);
  return shown.url
    ? h("img.picture", { src: shown.url, alt: `The image of job ${job.id}` })
    : empty(shown.trouble ?? "Loading…");
}
