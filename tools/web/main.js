// Picks the screen that the address names, watches its routes, and draws it when they change.
//
// A screen is {routes(place), draw(data, place)}: `routes` names what it reads, and `draw` gets
// the answers under those names, beside `overview`.
import { hasToken, setToken, takeToken } from "./api.js";
import { h, patch } from "./dom.js";
import { eventsScreen } from "./events.js";
import { fleetScreen } from "./fleet.js";
import { header, tokenForm, warnings } from "./frame.js";
import { jobScreen } from "./job.js";
import { jobsScreen } from "./jobs.js";
import { here } from "./place.js";
import { queuesScreen } from "./queues.js";
import { Readings } from "./readings.js";
import { serviceScreen, servicesScreen } from "./services.js";
import { applyTheme } from "./theme.js";
import { treeScreen } from "./tree.js";
import { notice } from "./widgets.js";

const sections = {
  fleet: { label: "Fleet", all: fleetScreen },
  jobs: { label: "Jobs", all: jobsScreen, one: jobScreen },
  services: { label: "Services", all: servicesScreen, one: serviceScreen },
  queues: { label: "Queues", all: queuesScreen },
  events: { label: "Events", all: eventsScreen },
  actors: { label: "Actors", all: treeScreen },
};
const nowhere = {
  routes: () => ({}),
  draw: () => notice("bad", "Not found", "there is no such screen"),
};

const readings = new Readings(drawSoon);
let place = here();
let frame = 0;

const screen = () => sections[place.section]?.[place.subject ? "one" : "all"] ?? nowhere;
const pathOf = ({ section, subject }) => `${section}/${subject}`;

function enter(token) {
  setToken(token);
  readings.stop();
  follow();
}

// A screen that fails must not leave its last picture standing as if it were live.
function content() {
  try {
    return screen().draw(readings.data, place);
  } catch (error) {
    reportError(error);
    return notice("bad", "This screen could not be drawn", String(error));
  }
}

function draw() {
  frame = 0;
  const page = document.getElementById("page");
  if (!hasToken() || readings.refusal) return patch(page, [tokenForm(readings.refusal, enter)]);
  const title = [place.subject, sections[place.section]?.label, "mesh"]
    .filter(Boolean).join(" · ");
  if (document.title !== title) document.title = title;
  patch(page, [
    header(sections, place.section, readings),
    warnings(readings),
    h("main", { key: pathOf(place), class: readings.trouble && "stale" }, content()),
  ]);
}

function drawSoon() {
  frame ||= requestAnimationFrame(draw);
}

function follow() {
  if (takeToken()) readings.stop();
  if (pathOf(here()) !== pathOf(place)) {
    readings.forgetScreen();
    scrollTo(0, 0);
  }
  place = here();
  // A tab that nobody sees costs the fleet nothing.
  if (document.hidden || !hasToken()) readings.stop();
  else readings.watch({ overview: "overview", ...screen().routes(place) });
  drawSoon();
}

addEventListener("hashchange", follow);
addEventListener("redraw", drawSoon);
document.addEventListener("visibilitychange", follow);
applyTheme();
follow();
