// A job's leases over time, a row for each member, with steals and losses marked.
import { h } from "./dom.js";
import { count, counted, span, timeOfDay } from "./format.js";
import { timeAxis, timeTicks } from "./time_axis.js";
import { empty, memberLink, paged } from "./widgets.js";

const membersPerPage = 16;
const rowHeight = 34;
const barHeight = 22;
// Leases that a member holds at once lie side by side, up to this many.
const mostTracks = 4;
const byName = new Intl.Collator("en", { numeric: true }).compare;

const endings = {
  open: ["busy", "still open"],
  done: ["good", "done"],
  stolen: ["odd", "stolen"],
  lost: ["bad", "lost with its member"],
  expired: ["warn", "expired"],
  stopped: ["idle", "stopped"],
};

export function timelineLegend() {
  const swatch = (name) => h("span", h("i", { class: endings[name][0] }), name);
  const sign = (shape, label) =>
    h("span", h("svg.chart", { viewBox: "-6.5 -6.5 13 13" }, shape), label);
  return h("div.legend", ["open", "done", "stopped", "expired"].map(swatch),
    sign(stealSign(), "steal"), sign(lossSign(), "loss"));
}

const stealSign = () => h("path.steal", { d: "M0-7 7 0 0 7-7 0Z" });
const lossSign = () => h("path.loss", { d: "M-4-4 4 4M-4 4 4-4" });

// Gives each lease the first track that is free, or else the one that is free soonest.
function tracksOf(leases) {
  const tracks = [];
  for (const lease of [...leases].sort((one, other) => one.start_ms - other.start_ms)) {
    const ends = tracks.map((track) => track.at(-1).end_ms ?? Infinity);
    let free = ends.findIndex((end) => end <= lease.start_ms);
    if (free < 0 && tracks.length === mostTracks) free = ends.indexOf(Math.min(...ends));
    if (free < 0) tracks.push([lease]);
    else tracks[free].push(lease);
  }
  return tracks;
}

// In milliseconds from the axis's start, so that a lease that has ended is not drawn again.
function bars(leases, row, axis) {
  const tracks = tracksOf(leases);
  const height = barHeight / tracks.length;
  return tracks.map((track, level) => track.map((lease, place) => {
    const [tone, words] = endings[lease.ending ?? "open"] ?? endings.stopped;
    const lengthMs = (lease.end_ms ?? axis.from + axis.length) - lease.start_ms;
    return h("rect.lease", {
      key: lease.lease, class: `${tone}${place % 2 ? " other" : ""}`,
      x: lease.start_ms - axis.from, width: Math.max(lengthMs, 1),
      y: row * rowHeight + (rowHeight - barHeight) / 2 + level * height, height: height - 1,
    }, h("title", `${count(lease.done)} of ${counted(lease.items, "item")} from ` +
      `${timeOfDay(lease.start_ms)}, for ${span(lengthMs / 1000)}: ${words}`));
  }));
}

function marks(history, members, axis) {
  const middle = (member) => (members.indexOf(member) + 0.5) * rowHeight;
  const shown = (member) => members.includes(member);
  const steals = history.steals.filter((one) => one.at_ms >= axis.from && shown(one.member));
  const losses = history.leases.filter((one) => one.ending === "lost" && shown(one.member));
  return [
    steals.map(({ at_ms, member, thief, items }) => {
      const reach = middle(thief) - middle(member);
      return h("svg.mark", { x: axis.at(at_ms), y: middle(member) },
        h("title", `${thief} took ${counted(items, "item")} from ${member}`),
        shown(thief) && [h("line.theft", { y2: reach }), h("circle.steal", { cy: reach, r: 3 })],
        stealSign());
    }),
    losses.map((one) => h("svg.mark", { x: axis.at(one.end_ms), y: middle(one.member) },
      h("title", `${one.member} was lost with ${counted(one.items - one.done, "item")} to do`),
      h("circle.halo", { r: 8 }), lossSign()))];
}

function drawing(history, job) {
  if (history.leases.length === 0) return empty("The leader has no leases on record for this job.");
  const times = history.leases.flatMap((one) => [one.start_ms, one.end_ms ?? one.start_ms]);
  const axis = timeAxis(times, history, job);
  const held = Map.groupBy(history.leases, (lease) => lease.member);
  return paged("leases", [...held.keys()].sort(byName), membersPerPage, (members) => {
    const height = members.length * rowHeight;
    return h("div.timeline", { style: { "--row": `${rowHeight}px` } },
      h("div.names", members.map(memberLink)),
      h("svg.chart", { height, role: "img", "aria-label": "Leases over time" },
        timeTicks(axis, 8),
        h("svg", { viewBox: `0 0 ${axis.length} ${height}`, preserveAspectRatio: "none" },
          members.map((member, row) => bars(held.get(member), row, axis))),
        marks(history, members, axis)));
  });
}

let last = { inputs: [] };

// It may have thousands of bars, so it is drawn again only when what it shows has changed.
export function timeline(history, job) {
  const inputs = [history, job.state, location.hash];
  if (inputs.some((input, place) => input !== last.inputs[place])) {
    last = { inputs, drawn: drawing(history, job) };
  }
  return last.drawn;
}
