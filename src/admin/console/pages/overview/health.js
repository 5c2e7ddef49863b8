// The agents that need attention, with their reasons, and then the others.

import { agentPath, call, nullIfMissing } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { exact, plural } from "../../lib/format.js";
import { mayForAll } from "../../lib/session.js";
import { liveList } from "../../views/live-list.js";
import { empty, panel } from "../../views/widgets.js";
import { healthAndPauseBadges, isTurnedOff } from "../agent/status.js";

const SHOWN_AGENTS = 8;

/** Listing an agent probes it. Those who get the traffic's figures learn of other unhealthy agents from those. */
const probedAgents = () => (mayForAll("viewer") ? 100 : 500);

const URGENCY = { down: 2, degraded: 1 };

const urgencyOf = (agent) => (isTurnedOff(agent) ? 0 : (URGENCY[agent.health] ?? 0));

function routeOf({ replicas }) {
  if (!replicas) return null;
  if (replicas.length < 2) return replicas[0]?.speaks ?? "In this process";
  return `${replicas.filter(({ problem }) => !problem).length} of ${replicas.length} replicas`;
}

function agentEntry(agent) {
  const { name, problem } = agent;
  const about = problem ? h("small.reason", null, problem) : h("small", null, routeOf(agent));
  const title = h("span.row", null, h("strong", { title: name }, name), healthAndPauseBadges(agent));
  return h("a.entry.health", { href: `#/${agentPath(name)}` }, title, about);
}

/** An agent may have been removed since its last call. */
async function readAgents(names, signal) {
  const agents = [];
  for (const name of names) agents.push(await call(agentPath(name), { signal }).catch(nullIfMissing));
  return agents.filter(Boolean);
}

function summaryOf(unhealthy, { agents, totalSize: total }) {
  const probed = agents.length;
  const unchecked = agents.filter(({ health }) => health === "unknown").length;
  const doubt = unchecked > 0 ? `, and ${exact(unchecked)} not checked yet` : "";
  const verdict = `${exact(unhealthy)} of ${plural(total, "agent")} down or degraded${doubt}.`;
  if (probed === total) return verdict;
  const others = mayForAll("viewer") ? "the others are judged by recent calls" : "the others are not counted";
  return `${verdict} The first ${exact(probed)} are probed, and ${others}.`;
}

/** `refresh(names, signal)` takes the names of agents whose recent calls went badly, and gives the page of agents. */
export function healthView() {
  const list = liveList({
    key: ({ name }) => name,
    row: agentEntry,
    whenEmpty: empty("No agents", "None has been added yet."),
    keepsLeftRows: true,
  });
  const summary = h("small");

  async function refresh(unhealthyNames, signal) {
    const page = await call("agents", { query: { cards: false, pageSize: probedAgents() }, signal });
    const probedNames = new Set(page.agents.map(({ name }) => name));
    const beyondPage = unhealthyNames.filter((name) => !probedNames.has(name));
    const agents = [...page.agents, ...(await readAgents(beyondPage.slice(0, SHOWN_AGENTS), signal))];
    const unhealthy = agents.filter(urgencyOf).length + Math.max(0, beyondPage.length - SHOWN_AGENTS);
    list.update(agents.toSorted((a, b) => urgencyOf(b) - urgencyOf(a)).slice(0, SHOWN_AGENTS));
    fill(summary, summaryOf(unhealthy, page));
    return page;
  }

  const aside = h("div.row", null, list.news, h("a", { href: "#/agents", "aria-label": "See all agents" }, "See all"));
  return { element: panel("Agents", [list.element, h("footer", null, summary)], aside), refresh };
}
