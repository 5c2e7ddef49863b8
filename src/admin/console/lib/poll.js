// Live updates by short requests, and the notice that says when they fail.

import { NoAnswer, isRefusal } from "./api.js";
import { fill, h } from "./dom.js";

const RETRY_SECONDS = 2;

/** Why each failing poll fails. The notice shows these, and so goes when the last poll has recovered or ended. */
const problems = new Map();

function setProblem(poller, problem) {
  if (problem) problems.set(poller, problem);
  else problems.delete(poller);
  const distinct = [...new Set(problems.values())];
  fill(document.querySelector("#outage"), distinct.map((text) => h("p.notice.bad", null, text)));
}

function describe(error) {
  return error instanceof NoAnswer ? "The gateway does not answer, so this page may be out of date. Trying again…" : error.message;
}

/** Whether the same request would be refused again. Each refusal is a line in the audit log, so it is not repeated. */
export const isFinalRefusal = (error) => isRefusal(error, 400) || isRefusal(error, 403);

/** Resolves after that time, or as soon as `signal` aborts. */
export function pause(seconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, seconds * 1000);
    signal?.addEventListener("abort", end);
  });
}

async function untilVisible(signal) {
  if (!document.hidden) return;
  await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));
}

/**
 * Runs `refresh` now, and again `seconds` after each run, until `signal` aborts or `refresh` returns "done".
 * It may also return another number of seconds, for the next wait.
 * A hidden tab makes only the first run. A failure is shown in the outage notice, and is retried.
 */
export async function poll(signal, seconds, refresh) {
  const poller = Symbol();
  signal.addEventListener("abort", () => setProblem(poller, null));
  while (!signal.aborted) {
    let wait = RETRY_SECONDS;
    try {
      const outcome = await refresh();
      setProblem(poller, null);
      if (outcome === "done") return;
      wait = typeof outcome === "number" ? outcome : seconds;
    } catch (error) {
      if (signal.aborted) return;
      setProblem(poller, describe(error));
      if (isFinalRefusal(error)) return;
    }
    await pause(wait, signal);
    await untilVisible(signal);
  }
}
