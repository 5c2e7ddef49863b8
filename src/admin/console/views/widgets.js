// Small pieces that several pages share.

import { h, icon } from "../lib/dom.js";
import { ago, dateTime, shortId, shortened, stateOf } from "../lib/format.js";

const HEALTH = { up: ["Up", "good"], degraded: ["Degraded", "warn"], down: ["Down", "bad"], unknown: ["Checking", "plain"] };

export const badge = (text, tone) => h(`span.badge.${tone}`, null, text);
export const stateBadge = (state) => badge(stateOf(state).name, stateOf(state).tone);
export const healthBadge = (health) => badge(...(HEALTH[health] ?? HEALTH.unknown));
export const chip = (text) => h("span.chip", null, shortened(text));
export const when = (time) => h("time", { datetime: time, title: dateTime(time) }, ago(time));
export const taskLink = (id, text = shortId(id)) => h("a.mono", { href: `#/tasks/${id}`, title: id }, text);
export const agentLink = (name) => h("a", { href: `#/agents/${encodeURIComponent(name)}`, title: name }, name);
export const empty = (title, ...advice) => h("div.empty", null, h("strong", null, title), h("p", null, advice));

export function crossButton(label, onclick) {
  return h("button.quiet.copy", { type: "button", "aria-label": label, onclick }, icon("M6 6l12 12M18 6 6 18"));
}

export function heading(title, subtitle, ...actions) {
  const words = h("div", null, h("h1", null, title), h("p.muted", null, subtitle));
  return h("header.heading", null, words, h("div.row", null, actions));
}

export function panel(title, content, aside) {
  return h("section.panel", { "aria-label": title }, h("header", null, h("h2", null, title), aside), content);
}

/** A table around a `tbody`. Where it is too wide it scrolls sideways, by keyboard too. */
export function tableFrame(columns, body) {
  const head = h("tr", null, columns.map((name) => h("th", { scope: "col" }, name)));
  return h("div.scroll", { tabindex: 0 }, h("table", null, h("thead", null, head), body));
}

export const tableRow = (cells) => h("tr", null, cells.map((cell) => h("td", null, cell)));

export const table = (columns, rows) => tableFrame(columns, h("tbody", null, rows.map(tableRow)));

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return h("dl.facts", null, known.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));
}

export function field(label, control) {
  return h("label.field", null, h("span", null, label), control);
}

/** Gives a `select` its choices, which are pairs of a value and its text. */
export function offer(select, choices, chosen) {
  select.replaceChildren(...choices.map(([value, text]) => h("option", { value }, text)));
  select.selectedIndex = Math.max(0, choices.findIndex(([value]) => value === chosen));
  return select;
}

/** A task's state. An exchange that its client knows by no task id has ended with a bare reply, or with an error. */
export function outcomeBadge({ state, listed }) {
  if (listed !== false) return stateBadge(state);
  if (state === "TASK_STATE_COMPLETED") return badge("Replied", "good");
  return stateOf(state).tone === "bad" ? badge("Error", "bad") : stateBadge(state);
}
