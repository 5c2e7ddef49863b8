// Lists that are polled, and hold still while someone points at them or moves through them by keyboard.

import { arrange, fill, h } from "../lib/dom.js";
import { exact } from "../lib/format.js";
import { tableFrame, tableRow } from "./widgets.js";

/**
 * A list of the elements that `row(item)` builds, where `key(item)` identifies an item.
 *
 * - `update(items)` is for a poll. While the list is in use, rows change only in place: one whose item has left is
 *   struck out and its buttons do nothing, and new items wait behind the button `news`, which goes in a header.
 *   With `keepsLeftRows` it is not struck out, which suits a list of only the latest few.
 * - `replace(items)` shows the items at once. It is for a new filter or page.
 */
export function liveList({ key, row, whenEmpty, keepsLeftRows = false, body = h("div"), frame = body }) {
  const placeholder = h("div", { hidden: true }, whenEmpty);
  const element = h("div", { onpointerleave: catchUp, onfocusout: () => setTimeout(catchUp) }, frame, placeholder);
  const news = h("button.news", { type: "button", hidden: true, onclick: () => replace(latest) });
  let rows = new Map();
  let latest = [];

  const isInUse = () => rows.size > 0 && element.matches(":hover, :has(:focus-visible)");

  /** The row's own element stays, and so does its content unless that has changed. */
  function rowFor(item) {
    const built = row(item);
    const shown = rows.get(key(item)) ?? built;
    for (const name of shown.getAttributeNames()) {
      if (!built.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of built.attributes) shown.setAttribute(name, value);
    fill(shown, [...built.childNodes]);
    return shown;
  }

  function replace(items) {
    latest = items;
    rows = new Map(items.map((item) => [key(item), rowFor(item)]));
    arrange(body, [...rows.values()]);
    frame.hidden = items.length === 0;
    placeholder.hidden = items.length > 0;
    news.hidden = true;
  }

  function updateInPlace(items) {
    latest = items;
    const byKey = new Map(items.map((item) => [key(item), item]));
    for (const [itemKey, shown] of rows) {
      if (byKey.has(itemKey)) rowFor(byKey.get(itemKey));
      else if (!keepsLeftRows) shown.classList.add("gone");
    }
    const waiting = items.filter((item) => !rows.has(key(item))).length;
    news.textContent = `${exact(waiting)} new`;
    news.hidden = waiting === 0;
  }

  function catchUp() {
    if (rows.size > 0 && !isInUse()) replace(latest);
  }

  frame.hidden = true;
  return { element, news, replace, update: (items) => (isInUse() ? updateInPlace(items) : replace(items)) };
}

/** A `liveList` as a table, where `cells(item)` gives the content of a row's cells. */
export function liveTable({ columns, cells, ...options }) {
  const body = h("tbody");
  return liveList({ ...options, row: (item) => tableRow(cells(item)), body, frame: tableFrame(columns, body) });
}
