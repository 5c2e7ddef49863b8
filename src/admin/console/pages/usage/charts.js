// Usage day by day: of everyone, and of the busiest names.

import { h, replaceContent } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { chart } from "../../views/chart.js";
import { daysIn } from "./span.js";

/** Red is left for failures. */
const TONES = ["busy", "good", "warn", "plain"];

export const NAMES_IN_CHART = TONES.length;

const dayChart = (options) => chart({ format: count, label: ({ day }) => day, ...options });

/** The API leaves out the days on which nothing was used. */
function totalSlices(span, lines) {
  const byDay = new Map(lines.map((line) => [line.day, line]));
  return daysIn(span).map((day) => byDay.get(day) ?? { day, messages: 0, failed: 0 });
}

function slicesByName(span, lines, by) {
  const byDay = Map.groupBy(lines, ({ day }) => day);
  const messagesByName = (day) => new Map((byDay.get(day) ?? []).map((line) => [line[by], line.messages]));
  return daysIn(span).map((day) => ({ day, messages: messagesByName(day) }));
}

/** Gives `{element, show(report)}`. `nameOf` gives the words for a name. */
export function usageCharts(nameOf) {
  const total = dayChart({
    title: "All messages a day",
    series: [
      { name: "Messages", tone: "busy", of: ({ messages }) => messages },
      { name: "Failed", tone: "bad", of: ({ failed }) => failed },
    ],
  });
  const busiestPlace = h("div.busiest");
  let busiest = null;

  /** A chart's series are fixed, so other names need a new one. */
  function busiestChart(by, names) {
    const key = JSON.stringify([by, names]);
    if (busiest?.key !== key) {
      const line = (name, index) => ({ name: nameOf(by, name), tone: TONES[index], of: ({ messages }) => messages.get(name) ?? 0 });
      busiest = { key, ...dayChart({ title: `The busiest ${by}s`, series: names.map(line), asLines: true }) };
      replaceContent(busiestPlace, busiest.element);
    }
    return busiest;
  }

  function show({ by, span, lines, totalByDay, busiestByDay }) {
    const names = lines.map((line) => line[by]).filter((name) => busiestByDay.some((line) => line[by] === name));
    total.show(totalSlices(span, totalByDay), span.from, span.to);
    busiestChart(by, names).show(slicesByName(span, busiestByDay, by), span.from, span.to);
  }

  return { element: h("div.charts", null, total.element, busiestPlace), show };
}
