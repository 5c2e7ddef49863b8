// The search over every caller's tasks.

import { arrange, fill, h, search as queryString } from "../lib/dom.js";
import { callerName, dateTime, exact, plural } from "../lib/format.js";
import { replaceQuery } from "../lib/place.js";
import { isFinalRefusal, poll } from "../lib/poll.js";
import { restartable } from "../lib/restartable-poll.js";
import { mayForSome } from "../lib/session.js";
import { liveTable } from "../views/live-list.js";
import { badge, empty, heading, outcomeBadge, taskLink } from "../views/widgets.js";
import { filterForm, filterOf } from "./tasks/filter.js";
import { PAGE_SIZE, TaskSearch } from "./tasks/search.js";

const REFRESH_SECONDS = 3;

const cut = (text) => text && h("bdi", { title: text }, text);

function taskTable() {
  const hasPreviews = mayForSome("support");
  const cells = (task) => [
    taskLink(task.id),
    task.isGone ? badge("Erased", "plain") : outcomeBadge(task),
    cut(task.agent),
    cut(callerName(task.caller)),
    ...(hasPreviews ? [cut(task.preview)] : []),
    h("time", { datetime: task.created }, dateTime(task.created)),
  ];
  const columns = ["Task", "State", "Agent", "Caller", ...(hasPreviews ? ["Message"] : []), "Started"];
  const table = liveTable({ columns, cells, key: ({ id }) => id });
  table.element.classList.add("task-table");
  return table;
}

function nothingFound({ filter }) {
  if (!filter.caller) return empty("No tasks found", "Tasks that have expired or been erased are not found.");
  const href = `#/tasks${queryString({ ...filter, caller: "", q: filter.caller })}`;
  const asPart = h("a", { href }, "search for it as a part of a name");
  return empty("No tasks found", "The caller must match exactly. You can ", asPart, ".");
}

function summaryOf(search) {
  const { tasks, total, searchedBackTo, isSearching, isComplete } = search;
  const found = plural(tasks.length, "task");
  const reach = searchedBackTo ? `, back to ${dateTime(searchedBackTo)}` : "";
  if (isSearching) return `Searching… ${found} so far${reach}`;
  if (isComplete) return found;
  return total === null ? `${found} so far${reach}` : `${exact(tasks.length)} of ${plural(total, "task")}`;
}

export default function tasksPage({ query, signal, memory }) {
  const table = taskTable();
  const summary = h("span", { role: "status" });
  const order = h("small");
  const news = h("button.news", { type: "button", onclick: showNew });
  const stop = h("button.news", { type: "button", onclick: () => resume((search) => search.stop()) }, "Stop");
  const more = h("button", { type: "button", onclick: () => resume((search) => search.findMore()) }, "Show more");
  const none = h("div");
  const footer = h("footer", null, more);
  const header = h("header", null, h("div.row", null, summary, stop, news), order);
  const results = h("section.panel.results", { "aria-label": "Results", tabindex: -1 });

  function draw() {
    const { search } = memory;
    const { tasks, newTasks } = search;
    table.replace(tasks);
    fill(summary, summaryOf(search));
    fill(order, search.isOrderedByStart ? "Newest first" : "Last changed first");
    fill(none, search.isComplete && tasks.length === 0 && nothingFound(search));
    fill(news, `${newTasks}${newTasks === PAGE_SIZE ? "+" : ""} new`);
    news.hidden = newTasks === 0;
    stop.hidden = !search.isSearching || !search.searchedBackTo;
    more.ariaDisabled = search.isSearching ? "true" : null;
    arrange(results, header, table.element, none, !search.isComplete && footer);
  }

  /** Changes the search, and goes on with it at once. */
  const resume = restartable(signal, (pollSignal, change) => {
    const { search } = memory;
    change?.(search);
    draw();
    poll(pollSignal, REFRESH_SECONDS, async () => {
      try {
        await (search.isSearching ? search.readNextPage(pollSignal) : search.refresh(pollSignal));
      } catch (error) {
        if (isFinalRefusal(error)) fill(summary, "The search was refused.");
        throw error;
      }
      // An empty list has nothing that could move.
      if (search.newTasks > 0 && search.tasks.length === 0) return begin(search.filter);
      draw();
      return search.isSearching ? 0 : REFRESH_SECONDS;
    });
  });

  function begin(filter) {
    memory.search = new TaskSearch(filter);
    replaceQuery(filter);
    resume();
  }

  function showNew() {
    begin(memory.search.filter);
    results.focus({ preventScroll: true });
  }

  memory.search ??= new TaskSearch(filterOf(query));
  resume();
  const about = "Every exchange with an agent, also those that were refused or answered with a bare message.";
  return [heading("Tasks", about), filterForm(memory.search.filter, signal, begin), results];
}
