// Actions that a double-click or a held key can neither repeat nor misdirect.

import { h } from "../lib/dom.js";
import { showOutcome } from "./outcome.js";

const CONTROLS = "a, button, summary, label, input";

function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

/**
 * The second click of a double-click goes to whatever is under the pointer by then: the next row's button, or a
 * dialog's. So it is ignored on every control, except on one with `data-repeatable`. A held key is treated alike.
 */
export function ignoreRepeatedPresses() {
  const onClick = (event) => {
    const control = event.target.closest(CONTROLS);
    if (!control) return;
    const isRepeat = event.detail > 1 && !control.hasAttribute("data-repeatable");
    if (isRepeat || control.ariaDisabled === "true" || control.matches(".gone button")) ignore(event);
  };
  const onKeyDown = (event) => {
    if (event.repeat && event.key === "Enter" && event.target.closest(CONTROLS)) ignore(event);
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKeyDown, { capture: true });
}

/**
 * A handler for a click or a form's submission that runs `work(event)`, unless that is still running.
 * Meanwhile its button is marked as disabled, but keeps the focus. An error goes to `onError`.
 */
export function action(work, onError = (error) => showOutcome("bad", error.message)) {
  let isRunning = false;
  return async (event) => {
    event.preventDefault();
    if (isRunning) return;
    const button = event.submitter ?? event.currentTarget;
    isRunning = true;
    button.ariaDisabled = "true";
    try {
      await work(event);
    } catch (error) {
      // An abort means that the page was left.
      if (error.name !== "AbortError") onError(error);
    } finally {
      isRunning = false;
      button.ariaDisabled = null;
    }
  };
}

/** `style` is classes such as "small.danger". `label` tells it from its like in other rows. */
export function actionButton(text, work, { style = "", label } = {}) {
  return h(`button.${style}`, { type: "button", "aria-label": label, onclick: action(work) }, text);
}
