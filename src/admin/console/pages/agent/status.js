// An agent's health, and whatever else holds its messages back.

import { h } from "../../lib/dom.js";
import { badge, healthBadge } from "../../views/widgets.js";

/** An agent is as healthy as its best replica, so the others need a badge of their own. */
function replicasBadge({ health, replicas = [] }) {
  const unhealthy = replicas.filter((replica) => replica.health !== "up").length;
  return health === "up" && unhealthy > 0 && badge(`${unhealthy} of ${replicas.length} replicas unhealthy`, "warn");
}

/** An agent that an operator has turned off is not a fault. One that the gateway cannot serve has a `problem`. */
export const isTurnedOff = ({ disabled, problem }) => Boolean(disabled) && !problem;

export function healthAndPauseBadges(agent) {
  const health = agent.disabled ? badge("Disabled", isTurnedOff(agent) ? "plain" : "bad") : healthBadge(agent.health);
  return [health, agent.paused && badge("Paused", "warn")];
}

export function statusBadges(agent) {
  return h("div.row.wrap.status", null, healthAndPauseBadges(agent), replicasBadge(agent));
}

/** The whole reason why an agent, or one of its replicas, is degraded or down. */
export function problemNotice({ health, problem }, ...prefix) {
  return problem && h(`p.notice.text.${health === "down" ? "bad" : "warn"}`, null, prefix, problem);
}
