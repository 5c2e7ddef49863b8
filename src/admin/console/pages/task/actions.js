// What an operator can do to a task.

import { NoAnswer, call, taskPath } from "../../lib/api.js";
import { plural } from "../../lib/format.js";
import { actionButton } from "../../views/actions.js";
import { confirm } from "../../views/dialogs.js";
import { showOutcome } from "../../views/outcome.js";

/** The gateway stores a cancel at once, but answers only when the agent has. That must not hold a connection. */
const CANCEL_WAIT_SECONDS = 5;

/** Each of these gives whether the operator confirmed it. */
export async function cancelTask(id) {
  if (!(await confirm("Cancel this task?", "Its agent is asked to stop, and its caller is told.", "Cancel the task"))) return false;
  try {
    await call(`${taskPath(id)}:cancel`, { method: "POST", timeoutSeconds: CANCEL_WAIT_SECONDS });
  } catch (error) {
    if (!(error instanceof NoAnswer)) throw error;
    showOutcome("warn", "The cancel has had no answer yet. The task's state will show what came of it.");
  }
  return true;
}

async function failTask(id) {
  const consequence =
    "The task fails at once, and leaves a dead letter. Its agent is asked once to cancel it, and may go on working.";
  if (!(await confirm("End this task as failed?", consequence, "Fail the task", { isDangerous: true }))) return false;
  await call(`${taskPath(id)}:fail`, { method: "POST" });
  return true;
}

async function eraseTask(id) {
  const consequence =
    "Its messages, artifacts, files, webhooks and dead letters are erased for good, and so are the tasks that it delegated.";
  if (!(await confirm("Erase this task?", consequence, "Erase the task", { isDangerous: true }))) return false;
  const { erased } = await call(taskPath(id), { method: "DELETE" });
  showOutcome("good", `Erased ${plural(erased, "task")}.`);
  return true;
}

/** The buttons `cancel`, `fail` and `erase`. `onChange` runs after each action. */
export function taskButtons(id, onChange) {
  const button = (text, act, style) => actionButton(text, async () => (await act(id)) && onChange(), { style });
  return {
    cancel: button("Cancel task", cancelTask),
    fail: button("Fail task", failTask, "danger"),
    erase: button("Erase", eraseTask, "danger"),
  };
}
