// A poll whose request depends on a filter.

import { poll } from "./poll.js";

/**
 * Gives a function that starts polling, and that ends the earlier poll first. So a slow answer for an earlier filter
 * never replaces a later one. `refresh` gets the signal for its requests.
 */
export function restartablePoll(pageSignal, seconds, refresh) {
  let current = null;
  return () => {
    current?.abort();
    current = new AbortController();
    const signal = AbortSignal.any([pageSignal, current.signal]);
    poll(signal, seconds, () => refresh(signal));
  };
}
