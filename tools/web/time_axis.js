// The stretch of time that a job's charts cover, and its labels.
import { h } from "./dom.js";
import { date, timeOfDay } from "./format.js";
import { isActive } from "./jobs.js";

const stepsS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const dayMs = 86400e3;

// From the first of `times` until now, or until the last if the job has ended.
export function timeAxis(times, history, job) {
  const from = times.reduce((one, other) => Math.min(one, other));
  const last = times.reduce((one, other) => Math.max(one, other));
  const length = Math.max(1, (isActive(job) ? Math.max(last, history.now_ms) : last) - from);
  return { from, length, at: (ms) => `${((100 * (ms - from)) / length).toFixed(2)}%` };
}

// Lines and labels at round times, for the foot of an svg.
export function timeTicks({ from, length, at }, most) {
  const stepMs = 1000 * stepsS.find((step) => step * 1000 * most >= length) ||
    dayMs * Math.ceil(length / most / dayMs);
  const ticks = [];
  for (let ms = Math.ceil(from / stepMs) * stepMs; ms <= from + length; ms += stepMs) {
    const fits = Math.abs((ms - from) / length - 0.5) < 0.47;
    ticks.push(h("g", { key: ms },
      h("line.grid", { x1: at(ms), x2: at(ms), y1: 0, y2: "100%" }),
      fits && h("text", { x: at(ms), y: "100%", dy: 16, "text-anchor": "middle" },
        stepMs < dayMs ? timeOfDay(ms) : date(ms))));
  }
  return h("g", ticks);
}
