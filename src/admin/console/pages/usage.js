// What callers have used, against their quotas.

import { call, callForBlob } from "../lib/api.js";
import { fill, h, search } from "../lib/dom.js";
import { callerName, duration, exact, plural, size } from "../lib/format.js";
import { restartablePoll } from "../lib/restartable-poll.js";
import { saveFile } from "../lib/save.js";
import { mayForAll } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { agentLink, empty, heading, panel, table } from "../views/widgets.js";
import { NAMES_IN_CHART, usageCharts } from "./usage/charts.js";
import { BREAKDOWNS, usageFilters } from "./usage/filters.js";
import { quotaCard, quotasOfLine } from "./usage/quotas.js";
import { problemOf, spanQuery } from "./usage/span.js";

const POLL_SECONDS = 30;
const LINES_SHOWN = 100;

const QUOTA_NOTE = "Nodes reserve messages in small lots, so a count can be slightly above what was sent.";

const COUNTS = [
  ["Messages", "messages"],
  ["Completed", "completed"],
  ["Failed", "failed"],
  ["Rejected", "rejected"],
  ["Canceled", "canceled"],
  ["Interrupted", "interrupted"],
];

const isAboutCallers = (by) => by === "caller" || by === "user";

function nameOf(by, name) {
  return by === "group" ? name || "(no group)" : callerName(name);
}

function nameCell(by, name) {
  if (by === "agent") return agentLink(name);
  const hasTasks = isAboutCallers(by) && name;
  return hasTasks ? h("a", { href: `#/tasks${search({ [by]: name })}` }, name) : nameOf(by, name);
}

function usageTable({ by, lines, totalSize, quotas }) {
  if (lines.length === 0) return empty("No usage", "No message fits these days and this name.");
  const meters = lines.map((line) => quotasOfLine(quotas, by, line[by]));
  const hasQuotas = meters.some((ofLine) => ofLine.length > 0);
  const columns = [BREAKDOWNS.get(by), ...(hasQuotas ? ["Quota"] : []), ...COUNTS.map(([title]) => title), "Time", "In", "Out"];
  const cells = (line, index) => [
    nameCell(by, line[by]),
    ...(hasQuotas ? [meters[index]] : []),
    ...COUNTS.map(([, figure]) => exact(line[figure])),
    duration(line.seconds),
    size(line.bytesIn),
    size(line.bytesOut),
  ];
  const hasUnlistedAccounts = isAboutCallers(by) && quotas.some(({ accounts, totalAccounts }) => totalAccounts > accounts.length);
  const notes = [
    totalSize > lines.length && `These are the ${lines.length} with the most messages. Search for another, or export all. `,
    hasUnlistedAccounts && "A quota for each caller shows only on its fullest callers, and on those that you search for. ",
    by === "group" && "A caller counts for each of its groups, so the lines can add up to more than the whole.",
  ];
  return [h("div.figures", null, table(columns, lines.map(cells))), notes.some(Boolean) && h("p.footnote", null, notes)];
}

async function fetchQuotas({ by, words }, signal) {
  if (!mayForAll("viewer")) return [];
  const { quotas } = await call("quotas", { query: { q: isAboutCallers(by) ? words : "" }, signal });
  return quotas;
}

function fetchUsage({ span }, parameters, signal) {
  return call("usage", { query: { ...spanQuery(span), ...parameters }, signal });
}

async function fetchTotals(filter, signal) {
  const { by, span, words } = filter;
  const [sums, quotas] = await Promise.all([fetchUsage(filter, { by, q: words, top: LINES_SHOWN }, signal), fetchQuotas(filter, signal)]);
  return { by, span, lines: sums.usage, totalSize: sums.totalSize, quotas };
}

/** It asks only for the busiest names, since the days of every caller would be slow to read. */
async function fetchDays(filter, { by, lines }, signal) {
  const names = JSON.stringify(lines.slice(0, NAMES_IN_CHART).map((line) => line[by]));
  const [total, busiest] = await Promise.all([
    fetchUsage(filter, { by: "all", daily: true }, signal),
    fetchUsage(filter, { by, names, daily: true }, signal),
  ]);
  return { totalByDay: total.usage, busiestByDay: busiest.usage };
}

export default function usagePage({ query, signal }) {
  const charts = usageCharts(nameOf);
  const [lines, total, quotaCards] = [h("div"), h("small", { role: "status" }), h("div.quotas")];
  const quotasPanel = panel("Quotas", [quotaCards, h("p.footnote", null, QUOTA_NOTE)], h("small", null, "As they stand now"));
  const results = h("div.stack", { hidden: true }, charts.element, quotasPanel, panel("Totals", lines, total));
  const spanProblem = h("p.notice.bad", { role: "alert", hidden: true });

  function showTotals(report) {
    fill(lines, usageTable(report));
    fill(quotaCards, report.quotas.map(quotaCard));
    total.textContent = plural(report.totalSize, report.by);
    quotasPanel.hidden = report.quotas.length === 0;
  }

  const refresh = restartablePoll(signal, POLL_SECONDS, async (requestSignal) => {
    const filter = filters.read();
    const problem = problemOf(filter.span);
    spanProblem.textContent = problem;
    spanProblem.hidden = !problem;
    if (problem) {
      results.hidden = true;
      return;
    }
    const totals = await fetchTotals(filter, requestSignal);
    showTotals(totals);
    results.hidden = false;
    charts.show({ ...totals, ...(await fetchDays(filter, totals, requestSignal)) });
  });

  async function exportCsv({ daily }) {
    const { by, span, words } = filters.read();
    if (problemOf(span)) throw new Error(problemOf(span));
    const csv = await callForBlob("usage", { query: { ...spanQuery(span), by, q: words, daily, format: "csv" } });
    saveFile(`usage-by-${by}${daily ? "-and-day" : ""}-${span.from}-to-${span.to}.csv`, csv);
  }

  const filters = usageFilters(query, signal, refresh);
  const exports = [
    actionButton("Export CSV", () => exportCsv({ daily: false })),
    actionButton("Export CSV by day", () => exportCsv({ daily: true })),
  ];
  refresh();
  return [heading("Usage", "Messages, and how their turns ended. Days are in UTC.", exports), filters.element, spanProblem, results];
}
