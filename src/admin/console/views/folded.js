// Long texts, of which only the beginning is shown at first.

import { arrange, fill, h } from "../lib/dom.js";
import { exact } from "../lib/format.js";

/** The characters that one click adds, and the most that are ever shown. Laying out more would freeze the page. */
const STEP = 50_000;
const MOST_SHOWN = 500_000;

/** Where the text has reached that many characters or lines. */
function foldPosition(text, characters, lines) {
  const start = text.slice(0, characters).split("\n", lines).join("\n");
  // A fold that hides only a few words is not worth a click.
  const rest = text.slice(start.length, start.length + 200);
  return rest.length < 200 && rest.split("\n").length < 10 ? text.length : start.length;
}

/** The text's beginning, without half of a character that takes two code units. */
function beginning(text, length) {
  return length >= text.length ? text : `${text.slice(0, length).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

/** For a text that may change. `draw(text)` must show, in `content`, as much of it as is unfolded. */
export function foldingView(content, draw, { characters = 1500, lines = 16 } = {}) {
  const element = h("div.folded", null, content);
  const rest = h("small");
  const more = h("button.small", { type: "button", onclick: () => unfold(steps + 1) });
  const less = h("button.small", { type: "button", onclick: () => unfold(0) }, "Show less");
  const controls = h("div.row.wrap", null, more, less, rest);
  let text = "";
  let steps = 0;

  function update(newText) {
    text = newText;
    const length = Math.min(text.length, foldPosition(text, characters, lines) + steps * STEP);
    const hidden = text.length - length;
    draw(beginning(text, length));
    fill(more, hidden > STEP ? "Show more" : "Show all");
    fill(rest, hidden > 0 && `${exact(hidden)} more characters`);
    more.hidden = hidden === 0 || length >= MOST_SHOWN;
    less.hidden = steps === 0;
    arrange(element, content, (hidden > 0 || steps > 0) && controls);
  }

  function unfold(newSteps) {
    steps = newSteps;
    update(text);
    (more.hidden ? less : more).focus({ preventScroll: steps > 0 });
  }

  return { element, update };
}

/** `render(text)` builds the element for as much of the text as is shown. */
export function folded(text, { render = (shown) => h("p.text", null, shown), ...limits } = {}) {
  const content = h("div");
  const view = foldingView(content, (shown) => content.replaceChildren(render(shown)), limits);
  view.update(text);
  return view.element;
}
