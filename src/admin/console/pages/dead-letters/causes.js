// Dead letters in groups, one for each cause and agent.

import { call } from "../../lib/api.js";
import { h, search } from "../../lib/dom.js";
import { causeOf, count } from "../../lib/format.js";
import { liveList } from "../../views/live-list.js";

/** The API groups by time too. With this, each group spans all of time. */
const ALL_TIME = { intervalSeconds: 2 ** 32 - 1 };

/** Gives the groups, the largest first. */
export async function readCauses(signal) {
  const { groups } = await call("dead-letters/groups", { query: ALL_TIME, signal });
  return groups.toSorted((a, b) => b.count - a.count);
}

/** A `liveList` of groups, each a link to its letters. `chosen` has the `kind` and `agent` of the one that is open. */
export function causeList({ chosen = {}, whenEmpty }) {
  const row = ({ kind, agent, count: letters }) =>
    h(
      "a.entry",
      { href: `#/dead-letters${search({ kind, agent })}`, "aria-current": kind === chosen.kind && agent === chosen.agent && "true" },
      h("span", null, h("strong", null, causeOf(kind).name), h("small", null, agent)),
      h("span.tally", null, count(letters)),
    );
  return liveList({ key: ({ kind, agent }) => `${kind} ${agent}`, row, whenEmpty });
}
