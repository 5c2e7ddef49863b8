// One search for tasks, and all that it has found so far.

import { call, nullIfMissing, taskPath } from "../../lib/api.js";
import { stateOf } from "../../lib/format.js";
import { mayForSome } from "../../lib/session.js";
import { apiQueryOf } from "./filter.js";

export const PAGE_SIZE = 50;

/** How many tasks one refresh reads besides the first page, each with a request of its own. */
const REREAD_TASKS = 10;

/** Tasks that were found keep their places. A refresh changes what they say, and only counts those that are new. */
export class TaskSearch {
  /** By id, in the order in which they were found. */
  #tasks = new Map();

  /** Null before the first answer, and empty after the last. */
  #pageToken = null;

  #wanted = PAGE_SIZE;
  #rereadFrom = 0;

  /** Null where the gateway does not know it. */
  total = null;
  searchedBackTo = null;
  newTasks = 0;

  constructor(filter) {
    this.filter = filter;
    // Its times are fixed here, so that every page belongs to the same search.
    this.query = apiQueryOf(filter);
  }

  get tasks() {
    return [...this.#tasks.values()];
  }

  get isComplete() {
    return this.#pageToken === "";
  }

  /** The gateway searches only briefly for each request, so filling a page can take many. */
  get isSearching() {
    return !this.isComplete && this.#tasks.size < this.#wanted;
  }

  /** Otherwise the order is by last change. */
  get isOrderedByStart() {
    return Boolean(this.query.q || this.query.since || this.query.until);
  }

  findMore() {
    this.#wanted = this.#tasks.size + PAGE_SIZE;
  }

  stop() {
    this.#wanted = 0;
  }

  async readNextPage(signal) {
    const query = { ...this.query, pageSize: PAGE_SIZE, pageToken: this.#pageToken, preview: mayForSome("support") || null };
    const page = await call("tasks", { query, signal });
    for (const task of page.tasks) this.#tasks.set(task.id, task);
    if (this.#pageToken === null) this.total = page.totalSize;
    this.#pageToken = page.nextPageToken;
    this.searchedBackTo = page.searchedBackTo;
  }

  /** It asks for no previews, since each request for those is a line in the audit log. */
  async refresh(signal) {
    const page = await call("tasks", { query: { ...this.query, pageSize: PAGE_SIZE }, signal });
    const known = page.tasks.filter(({ id }) => this.#tasks.has(id));
    this.newTasks = page.tasks.length - known.length;
    known.forEach((task) => this.#change(task.id, task));
    await this.#reread(this.#doubtfulTasks(page), signal);
  }

  /** Those that a fresh first page lacks, and that may have changed: they are open, or should have been on it. */
  #doubtfulTasks({ tasks: latest, nextPageToken }) {
    const freshIds = new Set(latest.map(({ id }) => id));
    const { tasks } = this;
    const endOfPage = nextPageToken ? tasks.findIndex(({ id }) => id === latest.at(-1)?.id) : tasks.length;
    const mayHaveChanged = ({ state }, index) => index < endOfPage || !stateOf(state).isFinal;
    return tasks.filter(mayHaveChanged).filter(({ id, isGone }) => !freshIds.has(id) && !isGone);
  }

  /** Each refresh reads the next few of them. */
  async #reread(tasks, signal) {
    const from = this.#rereadFrom < tasks.length ? this.#rereadFrom : 0;
    this.#rereadFrom = from + REREAD_TASKS;
    for (const { id } of tasks.slice(from, this.#rereadFrom)) {
      const task = await call(taskPath(id), { signal }).catch(nullIfMissing);
      this.#change(id, task ?? { isGone: true, preview: null });
    }
  }

  #change(id, changes) {
    this.#tasks.set(id, { ...this.#tasks.get(id), ...changes });
  }
}
