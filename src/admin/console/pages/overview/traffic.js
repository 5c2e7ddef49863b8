// The gateway's recent figures, over all its nodes, as tiles and charts.

import { fill, h } from "../../lib/dom.js";
import { count, duration, share } from "../../lib/format.js";
import { chart } from "../../views/chart.js";

const CHARTS = [
  {
    title: "Requests",
    format: count,
    series: [
      { name: "All", tone: "busy", of: (slice) => slice.requests },
      { name: "Errors", tone: "bad", of: (slice) => slice.errors },
    ],
  },
  {
    title: "Turns",
    format: count,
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

export function tile(name, value, note, tone = "") {
  const lines = [h("span.muted", null, name), h(`strong.${tone}`, null, value), h("small", null, note)];
  return h("div.panel.tile", { role: "group", "aria-label": name }, lines);
}

function latencyTile(name, percentiles) {
  if (!percentiles) return tile(name, "–", "none in this time");
  const { p50, p95, p99 } = percentiles;
  const tail = h("span.percentiles", null, h("span", null, `p95 ${duration(p95)}`), h("span", null, `p99 ${duration(p99)}`));
  return tile(name, duration(p50), tail);
}

function tilesOf({ total, runningTasks, openStreams }) {
  const { requests, errors, turns, failures } = total;
  return [
    tile("Requests", count(requests), `${count(errors)} with an error`),
    tile("Failed or rejected", share(failures, turns), `${count(failures)} of ${count(turns)} turns`, failures ? "bad" : ""),
    latencyTile("Median first event", total.firstEvent),
    latencyTile("Median turn", total.duration),
    tile("Running tasks", count(runningTasks), `${count(openStreams)} streaming to clients`),
  ];
}

function missingNodes({ nodes, reportingNodes }) {
  const words = `These figures are too low: only ${reportingNodes} of the ${nodes} nodes have reported theirs.`;
  return reportingNodes < nodes && h("p.notice.warn", null, words);
}

/** Gives `{element, update(traffic)}`. `spanName` says how far back the charts reach. */
export function trafficView(spanName) {
  const warning = h("div.stack");
  const tiles = h("div.tiles");
  const charts = CHARTS.map(chart);
  function update(traffic) {
    fill(warning, missingNodes(traffic));
    fill(tiles, tilesOf(traffic));
    for (const { show } of charts) show(traffic.slices, `${spanName} ago`, "now");
  }
  return { element: h("div.stack", null, warning, tiles, h("div.charts", null, charts.map(({ element }) => element))), update };
}
