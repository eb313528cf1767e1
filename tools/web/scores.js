// How the scheduler rated each member for a job or a service, best first.
import { brief } from "./format.js";
import { badge, memberLink, paged, quiet, table } from "./widgets.js";

function grounds(one) {
  const terms = one.terms.map((term) => `${term.name} ${brief(term.value)}`);
  const lacks = (one.unsupported ?? []).map(({ variant, why }) => `no ${variant}: ${why}`);
  return quiet([one.why, ...terms, ...lacks].filter(Boolean).join(" · "));
}

export function scoreTable(scores) {
  const best = [...scores].sort((one, other) =>
    other.eligible - one.eligible || other.score - one.score);
  return paged("scores", best, 10, (page) => table(page, (one) => one.member, [
    ["Member", (one) => memberLink(one.member)],
    ["Score", (one) => (one.eligible ? brief(one.score) : badge("ruled out")), "number"],
    ["Because", grounds, "wide"],
  ], "No member has been rated."));
}
