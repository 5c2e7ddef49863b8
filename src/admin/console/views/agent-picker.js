// A choice among the agents.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { exact } from "../lib/format.js";
import { offer } from "./widgets.js";

/** The first page of agents' names, and how many more there are. */
export async function agentNames(signal) {
  const { agents, totalSize } = await call("agents", { query: { cards: false }, signal });
  return { names: agents.map(({ name }) => name), unlisted: totalSize - agents.length };
}

/** The chosen agent is offered even if it is not among `names`. The empty name stands for any agent. */
export function offerAgents(select, { names, unlisted = 0 }, chosen) {
  const choices = names.includes(chosen) ? names : [...names, chosen];
  offer(select, choices.map((name) => [name, name || "Any"]), chosen);
  if (unlisted > 0) select.append(h("option", { disabled: true }, `${exact(unlisted)} more are on the Agents page`));
}
