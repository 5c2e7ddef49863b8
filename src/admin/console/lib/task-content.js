// Reading what a task holds. In all that these give, `data` and `metadata` are JSON text: see json.js.

import { Refusal, TRANSFER_TIMEOUT_SECONDS, callForText, taskPath } from "./api.js";
import { parseKeepingSources } from "./json.js";

/** `{position, task, reply, error}`, where `task` is the task as a client would get it. */
export async function readResult(id, signal) {
  const options = { signal, timeoutSeconds: TRANSFER_TIMEOUT_SECONDS };
  return parseKeepingSources(await callForText(`${taskPath(id)}/result`, options));
}

/** The next stretch of the task's log, as `{position, event}`. */
export async function readEvents(id, after, signal) {
  const options = { query: { after }, signal, timeoutSeconds: TRANSFER_TIMEOUT_SECONDS };
  const lines = (await callForText(`${taskPath(id)}/events`, options)).split("\n").filter(Boolean);
  const entries = lines.map(parseKeepingSources);
  const error = entries.at(-1)?.error;
  if (error) throw new Refusal(error);
  return entries;
}
