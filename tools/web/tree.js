// One member's supervision tree, with each actor's mailbox and work.
import { h } from "./dom.js";
import { count, counted, span } from "./format.js";
import { withQuery } from "./place.js";
import { bar, card, chips, meter, paged, quiet, redraw, search, table, usable, when }
  from "./widgets.js";

const membersOffered = 8;
const folded = new Set();

// Depth first. `guides` says for each level above an actor whether a line passes through its row.
function rowsOf(actors, match) {
  const names = new Set(actors.map((actor) => actor.name));
  const below = Map.groupBy(actors, ({ name, parent }) =>
    (names.has(parent) && parent !== name ? parent : null));
  const matches = (actor) => actor.name.includes(match) || childrenOf(actor).some(matches);
  const childrenOf = (actor) => below.get(actor.name) ?? [];
  const walk = (actor, guides) => {
    const children = childrenOf(actor).filter(matches);
    const open = match !== "" || !folded.has(actor.name);
    const rest = (child, place) => walk(child, [...guides, place < children.length - 1]);
    return [{ actor, guides, children: children.length, open },
      ...(open ? children.flatMap(rest) : [])];
  };
  return (below.get(null) ?? []).filter(matches).flatMap((root) => walk(root, []));
}

function branch({ actor, guides, children, open }) {
  const onclick = () => {
    if (!folded.delete(actor.name)) folded.add(actor.name);
    redraw();
  };
  const guide = (goesOn, level) =>
    h("i", { class: `${goesOn ? "through" : ""} ${level === guides.length - 1 ? "elbow" : ""}` });
  return h("div.branch", guides.map(guide),
    children > 0
      ? h("button", { onclick, "aria-expanded": String(open) }, actor.name, quiet(count(children)))
      : h("span", actor.name));
}

function tree({ actors }, match) {
  const busiest = actors.reduce((most, actor) => Math.max(most, actor.busy_s), 1e-9);
  const mailbox = ({ actor }) =>
    (actor.mailbox > 0 ? h("b.warn", count(actor.mailbox)) : quiet(count(actor.mailbox)));
  const busy = ({ actor }) => meter(bar([[actor.busy_s / busiest]]), span(actor.busy_s));
  return paged("from", rowsOf(actors, match), 200, (page) => h("div.tree",
    table(page, (row) => row.actor.name, [
      ["Actor", branch, "wide"],
      ["In its mailbox", mailbox, "number"],
      ["Messages handled", (row) => count(row.actor.handled), "number"],
      ["Time busy", busy, "gauge"],
    ], "No actor matches.")));
}

export const treeScreen = {
  routes: ({ choices }) => ({
    tree: withQuery("tree", { member: choices.member }),
    members: withQuery("members", { limit: membersOffered, match: choices.among }),
  }),
  draw(data, { choices }) {
    const [found, offered] = [usable(data.tree), usable(data.members)];
    const options = (offered?.members ?? []).map(({ name }) => [name, name]);
    return [
      h("div.heading", h("h1", "Actors"),
        chips("member", options, { from: null }, choices.member ?? found?.member),
        (choices.among || offered?.total > membersOffered) && search("among", "Find a member"),
        search("match", "Find an actor", { from: null })),
      card("Supervision tree",
        found && `${counted(found.actors.length, "actor")} on ${found.member}`,
        when(data.tree, (reading) => tree(reading, choices.match ?? "")))];
  },
};
