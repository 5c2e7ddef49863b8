// What a search for tasks asks for: as the URL has it, as a form, and as the API takes it.
//
// A filter is `{q, last, since, until, agent, caller, user, contextId, state}`, all texts. `last` names a span that ends now.

import { h } from "../../lib/dom.js";
import { STATES } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { agentNames, offerAgents } from "../../views/agent-picker.js";
import { field, offer } from "../../views/widgets.js";

const MINUTE_MS = 60_000;

const SPANS = new Map([
  ["15m", { name: "Last 15 minutes", minutes: 15 }],
  ["1h", { name: "Last hour", minutes: 60 }],
  ["24h", { name: "Last 24 hours", minutes: 24 * 60 }],
  ["7d", { name: "Last 7 days", minutes: 7 * 24 * 60 }],
]);

/** The choice that shows the fields From and To. */
const BETWEEN = "between";

/** "input-required" for "TASK_STATE_INPUT_REQUIRED". The API takes both. */
const shortState = (state) => state.toLowerCase().replace("task_state_", "").replaceAll("_", "-");

/** Gives "" for what is no time. */
const isoTime = (text) => (text && new Date(text).toJSON()) || "";

/** A time as a `datetime-local` field has it, in the browser's time zone. */
function localTime(iso) {
  if (!iso) return "";
  const time = new Date(iso);
  return new Date(time - time.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16);
}

export function filterOf(query) {
  const text = (name) => query.get(name) ?? "";
  const state = shortState(text("state"));
  return {
    q: text("q") || text("id"),
    last: SPANS.has(text("last")) ? text("last") : "",
    since: isoTime(text("since")),
    until: isoTime(text("until")),
    agent: text("agent"),
    caller: text("caller"),
    user: text("user"),
    contextId: text("contextId"),
    state: Object.keys(STATES).map(shortState).includes(state) ? state : "",
  };
}

export function apiQueryOf({ last, since, ...rest }) {
  return { ...rest, since: last ? new Date(Date.now() - SPANS.get(last).minutes * MINUTE_MS).toISOString() : since };
}

/** Calls `onSearch(filter)` on Enter, and when a choice changes. */
export function filterForm(filter, signal, onSearch) {
  const submit = () => form.requestSubmit();
  const textInput = (value, attributes) => h("input", { type: "search", value, spellcheck: "false", ...attributes });
  const timeInput = (value) => h("input", { type: "datetime-local", value: localTime(value), onchange: submit });
  const select = (choices, chosen) => offer(h("select", { onchange: submit }), choices, chosen);
  const spans = [...SPANS].map(([value, { name }]) => [value, name]);
  const states = Object.entries(STATES).map(([value, { name }]) => [shortState(value), name]);

  const words = textInput(filter.q, { "data-shortcut": true, placeholder: "Any part of an id or a name" });
  const when = select([["", "Any time"], ...spans, [BETWEEN, "From … to …"]], filter.since || filter.until ? BETWEEN : filter.last);
  const since = timeInput(filter.since);
  const until = timeInput(filter.until);
  const agent = select([], "");
  const caller = textInput(filter.caller, { placeholder: "Any" });
  const user = textInput(filter.user, { placeholder: "Any" });
  const context = textInput(filter.contextId, { placeholder: "Any" });
  const state = select([["", "Any"], ...states], filter.state);
  const range = h("div.range", { hidden: when.value !== BETWEEN }, field("From", since), field("To", until));

  function onsubmit(event) {
    event.preventDefault();
    const isBetween = when.value === BETWEEN;
    range.hidden = !isBetween;
    onSearch({
      q: words.value.trim(),
      last: isBetween ? "" : when.value,
      since: isBetween ? isoTime(since.value) : "",
      until: isBetween ? isoTime(until.value) : "",
      agent: agent.value,
      caller: caller.value.trim(),
      user: user.value.trim(),
      contextId: context.value,
      state: state.value,
    });
  }

  // A time that is half typed must not block a search by the other fields.
  const form = h(
    "form.filters.task-filters",
    { role: "search", novalidate: true, onsubmit },
    field("Id, caller or agent", words),
    field("Started", when),
    range,
    field("Agent", agent),
    field("Exact caller", caller),
    // Only links from other pages ask for these two.
    filter.user ? field("On behalf of", user) : null,
    filter.contextId ? field("Exact context", context) : null,
    field("State", state),
    h("button", null, "Search"),
  );

  offerAgents(agent, { names: [""] }, filter.agent);
  poll(signal, 0, async () => {
    const { names, unlisted } = await agentNames(signal);
    offerAgents(agent, { names: ["", ...names], unlisted }, agent.value);
    return "done";
  });
  return form;
}
