// An agent's addresses side by side, to compare a new version with the old.

import { h } from "../../lib/dom.js";
import { duration, exact, share } from "../../lib/format.js";
import { badge, healthBadge, table } from "../../views/widgets.js";
import { problemNotice } from "./status.js";

const COLUMNS = ["Address", "Health", "Weight", "Open tasks", "Turns", "Failed", "Rejected", "Canceled", "Median", "p95", "p99"];

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const weightOf = ({ weight, former }) => (former ? 0 : (weight ?? 1));

function withShare(part, whole) {
  return [exact(part), part > 0 && h("small", null, ` (${share(part, whole)})`)];
}

function cells(address, totalWeight) {
  const { url, former, health, openTasks, outcomes, duration: percentiles } = address;
  const turns = sum(Object.values(outcomes));
  return [
    h("span.mono", null, url),
    former ? badge("Former", "plain") : healthBadge(health),
    former ? "–" : withShare(weightOf(address), totalWeight),
    openTasks === null ? "–" : exact(openTasks),
    exact(turns),
    withShare(outcomes.failed, turns),
    withShare(outcomes.rejected, turns),
    withShare(outcomes.canceled, turns),
    ...["p50", "p95", "p99"].map((name) => duration(percentiles?.[name])),
  ];
}

/** The agent's own problem is at the top of its page, and is not repeated. */
function problems({ addresses, problem: agentProblem }) {
  const isNews = ({ problem }) => problem && (addresses.length > 1 || problem !== agentProblem);
  const notices = addresses.filter(isNews).map((address) => problemNotice(address, h("strong", null, address.url), ": "));
  return notices.length > 0 && h("div.padded.stack", null, notices);
}

export function replicaComparison(agent) {
  const totalWeight = sum(agent.addresses.map(weightOf));
  const rows = agent.addresses.map((address) => cells(address, totalWeight));
  const note = [
    "Turns and their durations are of about the last hour, on all nodes. Health is as this node finds it.",
    agent.addresses.some(({ former }) => former) && " A former address only finishes its open tasks.",
  ];
  return [h("div.figures", null, table(COLUMNS, rows)), problems(agent), h("p.footnote", null, note)];
}
