// One task: its result, the tree that it is in, its timeline, its ids and its webhooks.

import { call, isRefusal, taskPath } from "../lib/api.js";
import { arrange, fill, h } from "../lib/dom.js";
import { shortId, shortened, stateOf } from "../lib/format.js";
import { setTitle } from "../lib/place.js";
import { poll } from "../lib/poll.js";
import { restartable } from "../lib/restartable-poll.js";
import { may } from "../lib/session.js";
import { copyable } from "../views/copy.js";
import { empty, heading, outcomeBadge, panel } from "../views/widgets.js";
import { taskButtons } from "./task/actions.js";
import { taskContent } from "./task/content.js";
import { detailsOf, webhookEntry } from "./task/details.js";
import { waterfallView } from "./task/waterfall.js";

const OPEN_POLL_SECONDS = 1;

/** A task that has ended may yet be erased, and its webhooks may be tried again. */
const ENDED_POLL_SECONDS = 3;
const TREE_POLL_SECONDS = 2;

const CANCEL_PENDING = "A cancel was requested, and the agent has not answered it yet. To end the task without the agent, fail it.";

function waitNotices(task, isCancelPending) {
  const notice = (text) => h("p.notice.warn", null, text);
  return [isCancelPending && notice(CANCEL_PENDING), task.waitingFor && notice(`Waiting for ${task.waitingFor}.`)];
}

export default function taskPage({ id, signal }) {
  const content = taskContent(id, signal);
  const waterfall = waterfallView(id);
  const buttons = taskButtons(id, () => follow());
  const state = h("span");
  const actions = h("div.row.wrap");
  const waits = h("div.stack", { role: "status" });
  const details = h("div.padded.details");
  const webhooks = h("div");
  const detailsPanel = panel("Details", details);
  const webhooksPanel = panel("Webhooks", webhooks);
  const noContent = panel("Result", empty("Not for your role", "Reading what a task holds needs the role support."));
  const mainColumn = h("div.stack");
  const sideColumn = h("div.stack");
  const body = h("div.stack", null, waits, h("div.columns", null, mainColumn, sideColumn));

  function show(task) {
    const { isFinal, name: stateName } = stateOf(task.state);
    const isCancelPending = !isFinal && content.log.isCancelPending;
    const { result, withheld, timeline } = content.panels;
    setTitle(`${stateName} · ${task.agent} · ${shortId(id)}`);
    fill(state, outcomeBadge(task));
    fill(waits, waitNotices(task, isCancelPending));
    fill(details, detailsOf(task));
    fill(webhooks, task.webhooks.map(webhookEntry));
    arrange(actions, may("operator", task.agent) && [!isFinal && [buttons.cancel, buttons.fail], buttons.erase]);
    arrange(mainColumn, may("support", task.agent) ? [result, withheld, waterfall.element, timeline] : [noContent, waterfall.element]);
    arrange(sideColumn, detailsPanel, task.webhooks.length > 0 && webhooksPanel);
  }

  function showMissing() {
    setTitle("No such task");
    fill(state);
    arrange(actions);
    fill(body, h("div.panel", null, empty("No such task", "It may have expired or been erased, or belong to an agent that is not yours.")));
  }

  async function refreshTask(pollSignal) {
    const task = await call(taskPath(id), { signal: pollSignal });
    show(task);
    if (may("support", task.agent) && content.log.position < task.events) {
      await content.catchUp(task.events, pollSignal);
      show(task);
    }
    return stateOf(task.state).isFinal ? ENDED_POLL_SECONDS : OPEN_POLL_SECONDS;
  }

  async function refreshTree(pollSignal) {
    const tree = await call(`${taskPath(id)}/tree`, { signal: pollSignal });
    waterfall.update(tree);
    return tree.tasks.every((task) => stateOf(task.state).isFinal) ? "done" : TREE_POLL_SECONDS;
  }

  const follow = restartable(signal, (pollSignal) => {
    const unlessMissing = (refresh) => async () => {
      try {
        return await refresh(pollSignal);
      } catch (error) {
        if (!isRefusal(error, 404)) throw error;
        showMissing();
        return "done";
      }
    };
    poll(pollSignal, OPEN_POLL_SECONDS, unlessMissing(refreshTask));
    poll(pollSignal, TREE_POLL_SECONDS, unlessMissing(refreshTree));
  });

  setTitle(`Task ${shortId(id)}`);
  follow();
  return [heading(h("span.row", null, "Task", state), copyable("the task id", shortened(id)), actions), body];
}
