// The console's pages, in the order of the navigation.
//
// A page is a function that takes `{id, query, signal, memory}` and returns its elements. `signal` aborts when the
// page is left, and lib/place.js explains `memory`. A section's `detail` is the page for `#/path/ID`.

import { mayForAll, mayForSome } from "./lib/session.js";
import agent from "./pages/agent.js";
import agents from "./pages/agents.js";
import deadLetters from "./pages/dead-letters.js";
import keys from "./pages/keys.js";
import overview from "./pages/overview.js";
import playground from "./pages/playground.js";
import task from "./pages/task.js";
import tasks from "./pages/tasks.js";
import usage from "./pages/usage.js";

const SECTIONS = [
  {
    path: "",
    title: "Overview",
    page: overview,
    shape: "M3 12h4l3-8 4 16 3-8h4",
  },
  {
    path: "agents",
    title: "Agents",
    page: agents,
    detail: agent,
    shape: "M5 8h14v11H5zM12 4v4M9.5 13v1M14.5 13v1M2 13h3m14 0h3",
  },
  {
    path: "tasks",
    title: "Tasks",
    page: tasks,
    detail: task,
    shape: "M9 6h12M9 12h12M9 18h12M4 6h.1M4 12h.1M4 18h.1",
  },
  {
    path: "dead-letters",
    title: "Dead letters",
    page: deadLetters,
    shape: "M3 5h18v14H3zM3 6l9 7 9-7",
  },
  {
    path: "playground",
    title: "Playground",
    page: playground,
    isAllowed: () => mayForSome("operator"),
    shape: "M7 4l13 8-13 8z",
  },
  {
    path: "usage",
    title: "Usage",
    page: usage,
    shape: "M5 20v-8M12 20V4M19 20V9",
  },
  {
    path: "keys",
    title: "Keys",
    page: keys,
    isAllowed: () => mayForAll("operator"),
    shape: "M11 13a4.2 4.2 0 1 0-6 6 4.2 4.2 0 0 0 6-6l9-9M16 8l3 3",
  },
];

/** Each has the digit that opens it, which is the same for every role. */
export const sections = SECTIONS.map((section, index) => ({ key: index + 1, isAllowed: () => true, ...section }));
