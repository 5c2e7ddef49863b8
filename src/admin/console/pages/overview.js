// How the gateway is doing, at a glance.

import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { STATES, count } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { mayForAll, mayForSome } from "../lib/session.js";
import { liveTable } from "../views/live-list.js";
import { empty, heading, outcomeBadge, panel, taskLink, when } from "../views/widgets.js";
import { causeList, readCauses } from "./dead-letters/causes.js";
import { healthView } from "./overview/health.js";
import { tile, trafficView } from "./overview/traffic.js";

/** By their seconds. */
const SPANS = new Map([["300", "5 min"], ["900", "15 min"], ["3600", "1 hour"]]);

const COUNTED_STATES = ["TASK_STATE_SUBMITTED", "TASK_STATE_WORKING", "TASK_STATE_INPUT_REQUIRED", "TASK_STATE_FAILED"];
const SHOWN_TASKS = 8;
const SHOWN_CAUSES = 5;

function summaryPanel(title, list, path) {
  const all = h("a", { href: `#/${path}`, "aria-label": `See all ${path.replace("-", " ")}` }, "See all");
  return panel(title, list.element, h("div.row", null, list.news, all));
}

function latestTasks(signal) {
  const advice = mayForSome("operator") && ["Send a message from the ", h("a", { href: "#/playground" }, "playground"), "."];
  const table = liveTable({
    columns: ["Task", "State", "Agent", "Changed"],
    key: ({ id }) => id,
    cells: (task) => [taskLink(task.id), outcomeBadge(task), h("span", { title: task.agent }, task.agent), when(task.updated)],
    whenEmpty: empty("No tasks yet", advice),
    keepsLeftRows: true,
  });
  poll(signal, 3, async () => table.update((await call("tasks", { query: { pageSize: SHOWN_TASKS }, signal })).tasks));
  return summaryPanel("Latest tasks", table, "tasks");
}

function deadLetters(signal) {
  const list = causeList({ whenEmpty: empty("None", "Nothing is waiting for you.") });
  poll(signal, 10, async () => list.update((await readCauses(signal)).slice(0, SHOWN_CAUSES)));
  return summaryPanel("Dead letters", list, "dead-letters");
}

/** For an operator of some agents, who may not see the traffic of all. */
function taskCounts(signal) {
  const tiles = h("div.tiles");
  poll(signal, 10, async () => {
    const counted = [];
    for (const state of COUNTED_STATES) {
      const { totalSize } = await call("tasks", { query: { state, pageSize: 1 }, signal });
      const link = h("a", { href: `#/tasks?state=${state}` }, "stored tasks of your agents");
      counted.push(tile(STATES[state].name, count(totalSize), link));
    }
    fill(tiles, counted);
  });
  return tiles;
}

function spanChoice(chosen) {
  const link = ([seconds, name]) => h("a", { href: `#/?seconds=${seconds}`, "aria-current": seconds === chosen && "true" }, name);
  return h("nav.segments", { "aria-label": "Time span" }, [...SPANS].map(link));
}

export default function overviewPage({ query, signal }) {
  const seconds = SPANS.has(query.get("seconds")) ? query.get("seconds") : "300";
  const traffic = mayForAll("viewer") && trafficView(SPANS.get(seconds));
  const health = healthView();
  const about = h("span");
  let unhealthyNames = [];

  if (traffic) {
    poll(signal, 2, async () => {
      const figures = await call("traffic", { query: { seconds }, signal });
      unhealthyNames = figures.unhealthyAgents;
      traffic.update(figures);
    });
  }
  poll(signal, 3, async () => {
    const { version, nodes } = await health.refresh(unhealthyNames, signal);
    fill(about, `Version ${version}`, nodes > 1 && ` · all ${nodes} nodes`, !traffic && " · your agents only");
  });

  return [
    heading("Overview", about, traffic && spanChoice(seconds)),
    traffic ? traffic.element : taskCounts(signal),
    h("div.columns.summaries", null, latestTasks(signal), h("div.stack", null, health.element, deadLetters(signal))),
  ];
}
