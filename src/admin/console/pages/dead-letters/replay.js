// Replaying dead letters, one or many. No elements.

import { NoAnswer, call, isRefusal, taskPath } from "../../lib/api.js";
import { stateOf } from "../../lib/format.js";

const FAILED_STATES = ["TASK_STATE_FAILED", "TASK_STATE_REJECTED"];
const LARGEST_PAGE = 1000;

/** Half of the connections that a browser has for all its tabs. */
const READS_AT_ONCE = 3;

export const isWebhookLetter = (letter) => letter.kind === "webhook_undeliverable";

/** Only its caller can send a message again that was not taken. */
export const isReplayable = ({ kind }) => kind !== "not_taken";

/** The new task's state, or null if it cannot be read. The replay has been made in either case. */
async function stateOfTask(taskId) {
  const task = await call(taskPath(taskId)).catch(() => null);
  return task?.state;
}

/**
 * Gives `{outcome, text, taskId}`, where `outcome` is "replayed", "waiting" (for the agent to accept it) or "failed".
 * It throws if the gateway refuses the replay, or does not answer.
 */
export async function replayLetter(letter) {
  const { taskId, accepted } = await call(`dead-letters/${letter.id}:replay`, { method: "POST" });
  const result = (outcome, text) => ({ outcome, text, taskId });
  if (isWebhookLetter(letter)) return result("replayed", `Delivery to the webhook ${letter.webhookId} has resumed.`);
  if (!accepted) return result("waiting", "The agent has not accepted the message yet. The letter stays until it does.");
  const state = await stateOfTask(taskId);
  if (FAILED_STATES.includes(state)) return result("failed", `The agent got the message again, and the new task's state is ${stateOf(state).name}.`);
  return result("replayed", "Replayed: the agent has accepted the message.");
}

/** The letters of all pages. */
export async function allLetters(filter, signal) {
  const letters = [];
  let pageToken = "";
  do {
    const page = await call("dead-letters", { query: { ...filter, pageSize: LARGEST_PAGE, pageToken }, signal });
    letters.push(...page.deadLetters);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return letters;
}

/** Task ids sort by the time of arrival. A letter that a failed replay has passed on keeps its first task's place. */
function byArrival(a, b) {
  if (a.firstTaskId === b.firstTaskId) return Number(a.id) - Number(b.id);
  return a.firstTaskId < b.firstTaskId ? -1 : 1;
}

/** Letters with the same key must be replayed in order. A webhook's letter depends on no other. */
function orderKey(letter) {
  return isWebhookLetter(letter) ? letter.id : JSON.stringify([letter.agent, letter.caller, letter.contextId]);
}

/** A refusal concerns one letter. With no answer from the gateway, the others are better left alone. */
function asFailure(error) {
  if (error instanceof NoAnswer) throw error;
  return { outcome: "failed", text: error.message };
}

/**
 * Replays the letters oldest first, until `signal` aborts. One that is not accepted holds back the later ones of its
 * context, which get the outcome "held". `onRead(count)` tells how many letters have been read to find the order,
 * and `onResult(letter, result)` what became of each.
 */
export async function replayInOrder(letters, { signal, onRead, onResult }) {
  const detailed = [];

  async function read(letter) {
    try {
      detailed.push(await call(`dead-letters/${letter.id}`));
    } catch (error) {
      // A letter that is still there but was not read could be overtaken by a later one of its context.
      if (!isRefusal(error, 404)) throw error;
      onResult(letter, asFailure(error));
    }
  }

  for (let start = 0; start < letters.length; start += READS_AT_ONCE) {
    if (signal.aborted) return;
    const batch = letters.slice(start, start + READS_AT_ONCE);
    await Promise.all(batch.map(read));
    onRead(start + batch.length);
  }

  const heldKeys = new Set();
  for (const letter of detailed.sort(byArrival)) {
    if (signal.aborted) return;
    if (heldKeys.has(orderKey(letter))) {
      onResult(letter, { outcome: "held", text: "An earlier letter of its context has not been replayed." });
      continue;
    }
    const result = await replayLetter(letter).catch(asFailure);
    if (result.outcome !== "replayed") heldKeys.add(orderKey(letter));
    onResult(letter, result);
  }
}
