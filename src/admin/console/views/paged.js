// Content that is built only when someone asks for it, so that thousands of items cost nothing until then.

import { arrange, h } from "../lib/dom.js";
import { exact } from "../lib/format.js";

/**
 * Shows the first `pageSize` items, and more on request. `create(item)` gives a view, which is `{element, update(item)}`.
 * A view stays for as long as `key` gives the same for the item in its place, so it keeps what was unfolded in it.
 */
export function pagedViews({ create, key = () => "", pageSize = 20, noun, element = h("div.parts") }) {
  const more = h("button.small", { type: "button", onclick: showMore });
  let items = [];
  let shown = [];
  let limit = pageSize;

  function update(newItems) {
    items = newItems;
    shown = items.slice(0, limit).map((item, index) => {
      const itemKey = key(item);
      const view = shown[index]?.itemKey === itemKey ? shown[index].view : create(item);
      view.update?.(item);
      return { itemKey, view };
    });
    more.textContent = `Show more ${noun} (${exact(items.length - shown.length)} left)`;
    arrange(element, shown.map(({ view }) => view.element), items.length > limit && more);
  }

  function showMore() {
    limit += pageSize;
    update(items);
  }

  return { element, update };
}

/** A disclosure around a view, which is updated only while it is open. Its `update(summary, value)` passes `value` on. */
export function disclosure(view) {
  const summary = h("summary");
  const element = h("details", { ontoggle: draw }, summary, view.element);
  let value;

  function draw() {
    if (element.open) view.update(value);
  }

  function update(summaryText, newValue) {
    value = newValue;
    summary.textContent = summaryText;
    draw();
  }

  return { element, update };
}
