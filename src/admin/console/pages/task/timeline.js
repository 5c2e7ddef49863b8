// Entries of a task's log as a list. Of a long one, the beginning and the end are shown, and the rest on request.

import { arrange, h } from "../../lib/dom.js";
import { exact } from "../../lib/format.js";
import { entryView } from "./entries.js";

const PAGE_SIZE = 50;

/** Gives `{element, update(entries, startTime)}`. */
export function timelineView(context) {
  const element = h("ol.timeline");
  const more = h("button.small", { type: "button", onclick: showMore });
  const gap = h("li.plain", null, h("div", null, more));
  const drawn = new WeakMap();
  let entries = [];
  let startTime;
  let fromStart = PAGE_SIZE;

  function elementOf(entry) {
    const { view, revision } = drawn.get(entry) ?? { view: entryView(entry, { ...context, isBrief: true, startTime }) };
    if (revision !== entry.revision) view.update?.(entry);
    drawn.set(entry, { view, revision: entry.revision });
    return view.element;
  }

  function draw() {
    const endFrom = Math.max(fromStart, entries.length - PAGE_SIZE);
    const hidden = endFrom - fromStart;
    more.textContent = `Show more entries (${exact(hidden)} left)`;
    arrange(element, entries.slice(0, fromStart).map(elementOf), hidden > 0 && gap, entries.slice(endFrom).map(elementOf));
  }

  function showMore() {
    fromStart += 4 * PAGE_SIZE;
    draw();
  }

  function update(newEntries, newStartTime) {
    entries = newEntries;
    startTime = newStartTime;
    draw();
  }

  return { element, update };
}
