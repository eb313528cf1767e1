// A job's rate over time.
import { h } from "./dom.js";
import { brief } from "./format.js";
import { timeAxis, timeTicks } from "./time_axis.js";
import { empty } from "./widgets.js";

function roundAbove(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  const round = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10];
  return unit * round.find((times) => times * unit >= value * (1 - 1e-9));
}

// Members report in batches, so each point is a weighted mean of itself and its neighbours.
function smoothed(rates) {
  const reach = Math.min(4, Math.floor(rates.length / 8));
  return rates.map(({ at_ms }, place) => {
    let [sum, weights] = [0, 0];
    for (let away = -reach; away <= reach; ++away) {
      if (!rates[place + away]) continue;
      const weight = reach + 1 - Math.abs(away);
      sum += weight * rates[place + away].rate;
      weights += weight;
    }
    return { at_ms, rate: sum / weights };
  });
}

export function rateChart(history, job) {
  const rates = smoothed(history.rates);
  if (rates.length < 2) return empty("The leader has no rates on record for this job.");
  const axis = timeAxis(rates.map((one) => one.at_ms), history, job);
  const top = roundAbove(rates.reduce((most, one) => Math.max(most, one.rate), 0) || 1);
  const line = rates.map((one) => {
    const [x, y] = [(one.at_ms - axis.from) / axis.length, 1 - one.rate / top];
    return `${(1000 * x).toFixed(1)} ${(100 * y).toFixed(1)}`;
  }).join("L") + "H1000";
  const level = (part) => {
    const y = `${100 - 100 * part}%`;
    return [h("line.grid", { x1: 0, x2: "100%", y1: y, y2: y }),
      h("text", { x: -8, y, dy: 4, "text-anchor": "end" }, brief(top * part))];
  };
  return h("div.rate-chart", h("svg.chart", { role: "img", "aria-label": "Rate over time" },
    [0, 0.5, 1].map(level),
    timeTicks(axis, 5),
    h("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none" },
      h("path.area", { d: `M0 100L${line}V100Z` }), h("path.line", { d: `M${line}` }))));
}
