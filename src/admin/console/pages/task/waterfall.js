// A delegation tree: one row for each task, with a bar from its start to its end.

import { fill, h, svg } from "../../lib/dom.js";
import { duration, exact, plural, shortId, stateOf } from "../../lib/format.js";
import { liveList } from "../../views/live-list.js";
import { panel, stateBadge } from "../../views/widgets.js";

/** Of a large tree, the rows around the open task are shown, and the others on request. */
const FIRST_ROWS = 30;
const MORE_ROWS = 250;

/** In percent of the whole span, so that the briefest task is still seen. */
const NARROWEST_BAR = 0.6;

const startOf = (task) => new Date(task.created).getTime();

function spanOf(tasks) {
  const start = tasks.reduce((earliest, task) => Math.min(earliest, startOf(task)), Infinity);
  const end = tasks.reduce((latest, task) => Math.max(latest, startOf(task) + task.durationMs), start + 1);
  return { start, length: end - start };
}

function bar(task, span) {
  const width = Math.max(NARROWEST_BAR, (100 * task.durationMs) / span.length);
  const x = Math.min(100 - width, (100 * (startOf(task) - span.start)) / span.length);
  const shape = svg("rect", { x: `${x.toFixed(2)}%`, width: `${width.toFixed(2)}%`, height: "100%", rx: 3 });
  return svg("svg", { class: `bar ${stateOf(task.state).tone}`, "aria-hidden": "true" }, shape);
}

function row(task, span, isCurrent) {
  const name = h("span.agent-name", { title: task.agent }, task.agent, h("small.mono", null, ` ${shortId(task.id)}`));
  name.style.setProperty("--depth", task.depth);
  const timing = `Level ${task.depth}, began after ${duration((startOf(task) - span.start) / 1000)}`;
  return h(
    "a.waterfall-row",
    { href: `#/tasks/${task.id}`, title: timing, "aria-current": isCurrent && "true" },
    name,
    h("span", { title: task.waitingFor && `Waiting for ${task.waitingFor}` }, stateBadge(task.state)),
    bar(task, span),
    h("small", null, duration(task.durationMs / 1000)),
  );
}

/** Gives `{element, update(tree)}`. It is hidden while the task is alone in its tree. */
export function waterfallView(currentId) {
  const list = liveList({ key: ({ id }) => id, row: (task) => row(task, span, task.id === currentId) });
  const summary = h("small");
  const earlier = h("button.small", { type: "button", onclick: () => widen(MORE_ROWS, 0) });
  const later = h("button.small", { type: "button", onclick: () => widen(0, MORE_ROWS) });
  const content = h("div.waterfall", null, earlier, list.element, later);
  const element = panel("Delegation", content, h("div.row", null, list.news, summary));
  let tasks = [];
  let span;
  let rowsBefore = FIRST_ROWS / 2;
  let rowsAfter = FIRST_ROWS;

  function draw(show) {
    const current = Math.max(0, tasks.findIndex(({ id }) => id === currentId));
    const from = Math.max(0, current - rowsBefore);
    const to = Math.min(tasks.length, current + rowsAfter);
    earlier.textContent = `Show earlier tasks (${exact(from)} left)`;
    earlier.hidden = from === 0;
    later.textContent = `Show later tasks (${exact(tasks.length - to)} left)`;
    later.hidden = to === tasks.length;
    show(tasks.slice(from, to));
  }

  function widen(before, after) {
    rowsBefore += before;
    rowsAfter += after;
    draw(list.replace);
  }

  function update(tree) {
    tasks = tree.tasks;
    span = spanOf(tasks);
    element.hidden = tasks.length < 2;
    const root = tree.root !== currentId && tasks[0].id === tree.root && h("a", { href: `#/tasks/${tree.root}` }, "Open the root");
    fill(summary, `${plural(tasks.length, "task")} in ${duration(span.length / 1000)}`, root && [" · ", root]);
    draw(list.update);
  }

  element.hidden = true;
  return { element, update };
}
