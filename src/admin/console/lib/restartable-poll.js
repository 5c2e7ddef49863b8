// Polls that start afresh when a filter or an action has changed what they would get.

import { poll } from "./poll.js";

/**
 * Gives a function that runs `start(signal, ...itsArguments)`, and that aborts the earlier run's signal first. So a slow
 * answer for an earlier filter never replaces a later one.
 */
export function restartable(pageSignal, start) {
  let current = null;
  return (...values) => {
    current?.abort();
    current = new AbortController();
    start(AbortSignal.any([pageSignal, current.signal]), ...values);
  };
}

/** A `restartable` that is one poll. `refresh` gets the signal for its requests. */
export function restartablePoll(pageSignal, seconds, refresh) {
  return restartable(pageSignal, (signal) => poll(signal, seconds, () => refresh(signal)));
}
