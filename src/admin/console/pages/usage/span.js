// Spans of whole days in UTC, by which usage is counted. A day is a text such as "2026-01-31". No elements.

const DAY_MS = 86_400_000;

/** The gateway keeps usage for this long. */
const LONGEST_SPAN_DAYS = 800;

const dayOf = (time) => new Date(time).toISOString().slice(0, 10);
const monthStart = (day) => `${day.slice(0, 8)}01`;

export const addDays = (day, days) => dayOf(Date.parse(day) + days * DAY_MS);

const lastDays = (days) => (today) => ({ from: addDays(today, 1 - days), to: today });

function lastMonth(today) {
  const to = addDays(monthStart(today), -1);
  return { from: monthStart(to), to };
}

/** Each span that has a name, with its first and last day as of today. */
export const NAMED_SPANS = new Map([
  ["today", { title: "Today", of: lastDays(1) }],
  ["7-days", { title: "Last 7 days", of: lastDays(7) }],
  ["30-days", { title: "Last 30 days", of: lastDays(30) }],
  ["this-month", { title: "This month", of: (today) => ({ from: monthStart(today), to: today }) }],
  ["last-month", { title: "Last month", of: lastMonth }],
]);

export const DEFAULT_SPAN = "7-days";

export const namedSpan = (name) => NAMED_SPANS.get(name).of(dayOf(Date.now()));

const lengthOf = ({ from, to }) => (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;

/** What is wrong with a span, or null. */
export function problemOf(span) {
  const days = lengthOf(span);
  if (Number.isNaN(days)) return "Give a first and a last day.";
  if (days < 1) return "The first day must not be after the last.";
  return days > LONGEST_SPAN_DAYS ? `Usage is kept for ${LONGEST_SPAN_DAYS} days, so choose a shorter span.` : null;
}

export const daysIn = (span) => Array.from({ length: lengthOf(span) }, (_, index) => addDays(span.from, index));

/** The API's `until` is not in the span. */
export const spanQuery = ({ from, to }) => ({ since: from, until: addDays(to, 1) });
