// How the gateway is doing, at a glance.

import { call } from "../lib/api.js";
import { poll } from "../lib/poll.js";
import { fill, h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { chart } from "../views/chart.js";
import { ALL_TIME, causeList, empty, heading, healthBadge, panel, taskTable } from "../views/widgets.js";

const WINDOWS = [["300", "5 min"], ["900", "15 min"], ["3600", "1 hour"]];

const CHARTS = [
  {
    title: "Requests",
    format: count,
    least: 2,
    series: [
      { name: "All", tone: "busy", of: (slice) => slice.requests },
      { name: "Errors", tone: "bad", of: (slice) => slice.errors },
    ],
  },
  {
    title: "Turns",
    format: count,
    least: 2,
    series: [
      { name: "Ended", tone: "good", of: (slice) => slice.turns },
      { name: "Failed or rejected", tone: "bad", of: (slice) => slice.failures },
    ],
  },
  {
    title: "Latency",
    format: duration,
    least: 0.01,
    asLines: true,
    series: [
      { name: "Turn p95", tone: "warn", of: (slice) => slice.duration?.p95 },
      { name: "First event p95", tone: "busy", of: (slice) => slice.firstEvent?.p95 },
    ],
  },
];

function tiles({ total, runningTasks, openStreams }) {
  const tile = (name, value, note, tone = "") =>
    h("div.panel.tile", null, h("span.muted", null, name), h(`strong.${tone}`, null, value), h("small", null, note));
  const share = total.turns ? `${Number(((100 * total.failures) / total.turns).toPrecision(2))}%` : "–";
  return [
    tile("Requests", count(total.requests), `${count(total.errors)} with an error`),
    tile("Failed or rejected", share, `${count(total.failures)} of ${count(total.turns)} turns`, total.failures ? "bad" : ""),
    tile("First event", duration(total.firstEvent?.p50), `median · p95 ${duration(total.firstEvent?.p95)}`),
    tile("Whole turn", duration(total.duration?.p50), `median · p95 ${duration(total.duration?.p95)}`),
    tile("Running tasks", count(runningTasks), `${count(openStreams)} streaming to clients`),
  ];
}

function agentEntry({ name, health, replicas, problem }) {
  const healthy = replicas?.filter((replica) => !replica.problem).length;
  const route = replicas && (replicas.length > 1 ? `${healthy} of ${replicas.length} replicas` : (replicas[0]?.speaks ?? "In this process"));
  const words = h("span", null, h("strong", null, name), h("small", { title: problem ?? route }, problem ?? route));
  return h("a.entry", { href: "#/agents" }, words, healthBadge(health));
}

export default function overview({ query, signal }) {
  const seconds = WINDOWS.find(([value]) => value === query.get("seconds"))?.[0] ?? WINDOWS[0][0];
  const choice = ([value, text]) => h("a", { href: `#/?seconds=${value}`, "aria-current": value === seconds && "true" }, text);
  const charts = CHARTS.map(chart);
  const [about, figures, agentList, latest, causes] = [h("span"), h("div.tiles"), h("div"), h("div"), h("div")];

  poll(signal, 2, async () => {
    const traffic = await call("traffic", { query: { seconds }, signal });
    fill(figures, tiles(traffic));
    charts.forEach((chart) => chart.show(traffic.slices, "", "now"));
  }, () => [figures, ...charts.map((chart) => chart.element)].forEach((element) => element.remove()));
  poll(signal, 5, async () => {
    const { agents, version, nodes } = await call("agents", { signal });
    fill(about, `Version ${version}`, nodes > 1 && ` · the figures are for this node, one of ${nodes}`);
    fill(agentList, agents.map(agentEntry));
  });
  poll(signal, 5, async () => {
    const { tasks } = await call("tasks", { query: { pageSize: 7 }, signal });
    const advice = ["Send a message from the ", h("a", { href: "#/playground" }, "playground"), "."];
    fill(latest, tasks.length ? taskTable(tasks, { isBrief: true }) : empty("No tasks yet", advice));
  });
  poll(signal, 10, async () => {
    const { groups } = await call("dead-letters/groups", { query: ALL_TIME, signal });
    fill(causes, groups.length ? causeList(groups).slice(0, 5) : empty("None", "Nothing is waiting for you."));
  });

  const all = (path) => h("a", { href: `#/${path}` }, "See all");
  return [
    heading("Overview", about, h("nav.segments", { "aria-label": "Time span" }, WINDOWS.map(choice))),
    figures,
    h("div.charts", null, charts.map((chart) => chart.element)),
    h(
      "div.columns.summaries",
      null,
      panel("Latest tasks", latest, all("tasks")),
      h("div.stack", null, panel("Agents", agentList), panel("Dead letters", causes, all("dead-letters"))),
    ),
  ];
}
