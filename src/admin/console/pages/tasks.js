// The search over every caller's tasks.

import { Refusal, call, poll } from "../lib/api.js";
import { fill, h, search } from "../lib/dom.js";
import { STATES, plural } from "../lib/format.js";
import { empty, field, heading, offer, taskTable } from "../views/widgets.js";

/** An id may be a task's or a context's. */
async function find({ id, ...query }, signal) {
  if (/^[\da-f-]{36}$/i.test(id ?? "")) {
    try {
      return { tasks: [await call(`tasks/${id}`, { signal })], totalSize: 1 };
    } catch (error) {
      if (!(error instanceof Refusal && error.code === 404)) throw error;
    }
  }
  return call("tasks", { query: { ...query, contextId: id }, signal });
}

function results({ tasks, totalSize, nextPageToken }, filter) {
  if (tasks.length === 0) return empty("No tasks found", "Ids and callers must match exactly.");
  const page = (text, pageToken) => h("a.button", { href: `#/tasks${search({ ...filter, pageToken })}` }, text);
  const pages = h("div.row", null, filter.pageToken ? page("Newest") : null, nextPageToken ? page("Older", nextPageToken) : null);
  return [taskTable(tasks), h("footer", null, h("span.muted", { role: "status" }, plural(totalSize, "task")), pages)];
}

export default function tasks({ query, signal }) {
  const chosen = (name) => query.get(name) ?? "";
  const input = (name, more) => h("input", { name, type: "search", value: chosen(name), spellcheck: "false", ...more });
  const agent = h("select", { name: "agent" });
  const offerAgents = (names) => {
    const choices = [...new Set(["", chosen("agent"), ...names])].map((name) => [name, name || "Any"]);
    offer(agent, choices, agent.value || chosen("agent"));
  };
  const states = [["", "Any"], ...Object.entries(STATES).map(([state, { name }]) => [state, name])];
  const list = h("section.panel", { "aria-label": "Results" });
  let searching;

  // The URL follows the form without a new visit, so the keyboard stays where it is.
  function show(filter) {
    searching?.abort();
    searching = new AbortController();
    const either = AbortSignal.any([signal, searching.signal]);
    history.replaceState(null, "", `#/tasks${search(filter)}`);
    poll(either, 3, async () => fill(list, results(await find(filter, either), filter)));
  }
  const filled = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  const submit = (event) => {
    event.preventDefault();
    show(filled());
  };
  const form = h(
    "form.filters",
    { role: "search", onsubmit: submit, onchange: submit },
    field("Task or context id", input("id", { "data-shortcut": true, placeholder: "Press / to search" })),
    field("Agent", agent),
    field("Caller", input("caller", { placeholder: "Any" })),
    field("State", offer(h("select", { name: "state" }), states, chosen("state"))),
    h("button", null, "Search"),
  );

  offerAgents([]);
  poll(signal, 3, async () => {
    offerAgents((await call("agents", { signal })).agents.map(({ name }) => name));
    return "done";
  });
  show({ ...filled(), pageToken: chosen("pageToken") });
  return [heading("Tasks", "Every caller's tasks, the most recently changed first."), form, list];
}
