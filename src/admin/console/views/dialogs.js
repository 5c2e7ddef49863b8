// Questions that must be answered before anything else.

import { h } from "../lib/dom.js";
import { action } from "./actions.js";
import { showOutcome } from "./outcome.js";

/** A dialog belongs to the page that opened it. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * Opens a form in a dialog. The button `verb` runs `submit(form)`. If that throws, the dialog stays and shows the
 * error. Resolves to what `submit` gave, or to undefined if the dialog was closed in any other way.
 * Without a `verb` it only shows its content.
 */
export function openDialog({ title, content, verb, submit = () => true, isDangerous = false, isWide = false }) {
  const { promise, resolve } = Promise.withResolvers();
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  let submission;

  async function submitAndClose() {
    problem.hidden = true;
    submission = Promise.resolve(submit(form));
    await submission;
    dialog.close();
  }

  function showProblem(error) {
    if (!dialog.open) return showOutcome("bad", error.message);
    problem.textContent = error.message;
    problem.hidden = false;
    buttons.scrollIntoView({ block: "nearest" });
  }

  // A request that is under way cannot be taken back, so its result counts even if the dialog is closed first.
  function onclose() {
    dialog.remove();
    resolve(submission?.catch(() => undefined));
  }

  const buttons = h(
    "div.row.end",
    null,
    h("button", { type: "button", onclick: () => dialog.close() }, verb ? "Go back" : "Close"),
    verb && h(isDangerous ? "button.primary.danger" : "button.primary", null, verb),
  );
  const form = h("form", { onsubmit: action(submitAndClose, showProblem) }, h("h2", null, title), content, problem, buttons);
  const dialog = h(isWide ? "dialog.wide" : "dialog", { "aria-label": title, onclose }, form);
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

export async function confirm(title, consequence, verb, { isDangerous = false } = {}) {
  return Boolean(await openDialog({ title, content: h("p.muted", null, consequence), verb, isDangerous }));
}
