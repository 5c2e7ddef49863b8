// The panels that show what a task holds, for the roles that may read content.

import { readEvents, readResult } from "../../lib/task-content.js";
import { panel } from "../../views/widgets.js";
import { TaskLog } from "./log.js";
import { resultView } from "./result.js";
import { timelineView } from "./timeline.js";

const WITHHELD_KINDS = ["skipped", "refused", "errored"];

/** `catchUp(length, signal)` reads the task's content if its log has grown to `length` events. */
export function taskContent(taskId, signal) {
  const log = new TaskLog();
  const result = resultView({ taskId, signal });
  const withheld = timelineView({ taskId, signal });
  const timeline = timelineView({ taskId, signal });
  const panels = {
    result: panel("Result", result.element),
    withheld: panel("Skipped or refused", withheld.element),
    timeline: panel("Timeline", timeline.element),
  };
  let resultPosition = 0;

  function drawLog() {
    const startTime = log.entries[0].details.at;
    const withheldEntries = log.entries.filter(({ kind }) => WITHHELD_KINDS.includes(kind));
    timeline.update(log.entries, startTime);
    withheld.update(withheldEntries, startTime);
    panels.withheld.hidden = withheldEntries.length === 0;
  }

  async function catchUp(length, pollSignal) {
    if (resultPosition < length) {
      const latest = await readResult(taskId, pollSignal);
      result.update(latest);
      resultPosition = latest.position;
    }
    while (log.position < length) {
      const events = await readEvents(taskId, log.position, pollSignal);
      if (events.length === 0) break;
      events.forEach((event) => log.add(event));
      drawLog();
    }
  }

  panels.withheld.hidden = true;
  return { panels, log, catchUp };
}
