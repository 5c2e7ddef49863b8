// What the Usage page is about: the breakdown, the span and the names. The URL has the same.

import { h } from "../../lib/dom.js";
import { replaceQuery } from "../../lib/place.js";
import { searchField } from "../../views/search-field.js";
import { field, offer } from "../../views/widgets.js";
import { DEFAULT_SPAN, NAMED_SPANS, namedSpan } from "./span.js";

export const BREAKDOWNS = new Map([
  ["caller", "Caller"],
  ["group", "Group"],
  ["agent", "Agent"],
  ["user", "User"],
]);

const OWN_SPAN = "";

/** Gives `{element, read()}`, and calls `onChange` after each change. `read` gives `{by, span, words}`. */
export function usageFilters(query, signal, onChange) {
  const spanChoices = [...NAMED_SPANS].map(([name, { title }]) => [name, title]);
  const spanInUrl = NAMED_SPANS.has(query.get("span")) ? query.get("span") : DEFAULT_SPAN;
  const by = offer(h("select", { onchange: changed }), [...BREAKDOWNS], query.get("by"));
  const spanName = h("select", { onchange: changed });
  offer(spanName, [...spanChoices, [OWN_SPAN, "Other days"]], query.has("from") ? OWN_SPAN : spanInUrl);
  const from = h("input", { type: "date", value: query.get("from"), onchange: useOwnSpan });
  const to = h("input", { type: "date", value: query.get("to"), onchange: useOwnSpan });
  let words = query.get("q") ?? "";

  /** A named span moves on at midnight, and the fields with it. */
  function read() {
    if (spanName.value !== OWN_SPAN) {
      const span = namedSpan(spanName.value);
      if (from.value !== span.from) from.value = span.from;
      if (to.value !== span.to) to.value = span.to;
    }
    return { by: by.value, span: { from: from.value, to: to.value }, words };
  }

  function changed() {
    const span = spanName.value === OWN_SPAN ? read().span : { span: spanName.value };
    replaceQuery({ by: by.value, ...span, q: words });
    onChange();
  }

  function useOwnSpan() {
    spanName.value = OWN_SPAN;
    changed();
  }

  function onSearch(text) {
    words = text;
    changed();
  }

  const search = searchField("Name", { value: words, placeholder: "Any part of a name", signal, onSearch });
  const element = h("div.filters", null, search, field("By", by), field("Span", spanName), field("First day", from), field("Last day", to));
  return { element, read };
}
