// Long texts, of which only the beginning is shown at first.

import { h, replaceContent } from "../lib/dom.js";
import { exact } from "../lib/format.js";

/** Characters that one click adds. Laying out many more at once would freeze the page. */
const STEP = 100_000;

/** Where the text has reached that many characters or lines. */
function foldPosition(text, characters, lines) {
  const start = text.slice(0, characters).split("\n", lines).join("\n");
  // A fold that hides only a few words is not worth a click.
  const rest = text.slice(start.length, start.length + 200);
  return rest.length < 200 && rest.split("\n").length < 4 ? text.length : start.length;
}

/** The text's beginning, without half of a character that takes two code units. */
function beginning(text, length) {
  return length >= text.length ? text : `${text.slice(0, length).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

/** `render(text)` builds the element for as much of the text as is shown. */
export function folded(text, { characters = 1500, lines = 16, render = (shown) => h("p.text", null, shown) } = {}) {
  const foldedLength = foldPosition(text, characters, lines);
  if (foldedLength === text.length) return render(text);
  const element = h("div.folded");

  function show(length) {
    const hidden = text.length - length;
    const button = (words, nextLength) => {
      const onclick = () => {
        show(nextLength);
        element.querySelector(":scope > .row > button").focus({ preventScroll: nextLength > length });
      };
      return h("button.small", { type: "button", onclick }, words);
    };
    const controls = h(
      "div.row.wrap",
      null,
      hidden > 0 && button(hidden > STEP ? "Show more" : "Show all", Math.min(text.length, length + STEP)),
      length > foldedLength && button("Show less", foldedLength),
      hidden > 0 && h("small", null, `${exact(hidden)} more characters`),
    );
    replaceContent(element, render(beginning(text, length)), controls);
  }

  show(foldedLength);
  return element;
}
