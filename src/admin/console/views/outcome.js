// The notice that says what came of an action. It stays until the next one, or until the page is left.

import { h, icon } from "../lib/dom.js";

const region = document.querySelector("#outcome");

export function clearOutcome() {
  region.replaceChildren();
}

/** `tone` is "good", "busy", "warn" or "bad". */
export function showOutcome(tone, ...content) {
  const dismiss = h("button.quiet.copy", { type: "button", "aria-label": "Dismiss", onclick: clearOutcome }, icon("M6 6l12 12M18 6 6 18"));
  const words = h("p", { role: tone === "bad" ? "alert" : "status" }, content);
  region.replaceChildren(h(`div.notice.${tone}`, null, words, dismiss));
}
