// The notice that says what came of an action. It stays until the next one, or until the page is left.

import { h } from "../lib/dom.js";
import { crossButton } from "./widgets.js";

const region = document.querySelector("#outcome");

export function clearOutcome() {
  region.replaceChildren();
}

/** `tone` is "good", "busy", "warn" or "bad". */
export function showOutcome(tone, ...content) {
  const words = h("p", { role: tone === "bad" ? "alert" : "status" }, content);
  region.replaceChildren(h(`div.notice.${tone}`, null, words, crossButton("Dismiss", clearOutcome)));
}
