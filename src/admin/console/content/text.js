// A text part: formatted if it is Markdown, with its source a click away.

import { h } from "../lib/dom.js";
import { inTurn } from "../lib/in-turn.js";
import { saveFile } from "../lib/save.js";
import { foldingView } from "../views/folded.js";
import { caption } from "./caption.js";
import { mayBeMarkdown, renderMarkdown } from "./markdown.js";

const RESULT_FOLD = { characters: 6000, lines: 80 };

/** Most agents write Markdown, and name no type for it. */
const allowsMarkdown = (mediaType) => !mediaType || /^text\/(x-)?markdown/i.test(mediaType);

/** A view whose text may grow. A brief one shows only the source, and has a caption only where that tells something. */
export function textView(part, { signal, isBrief }) {
  const content = h("div");
  const fold = foldingView(content, draw, isBrief ? {} : RESULT_FOLD);
  const toggle = h("button.small.quiet", { type: "button", "aria-pressed": "false", hidden: true, onclick: toggleSource }, "Source");
  const save = h("button.small.quiet", { type: "button", onclick: () => saveFile(part.filename || "text.txt", text) }, "Save");
  const label = caption(part, null, toggle, save);
  let text = null;
  let latestDrawing = 0;

  const showSource = (shown) => content.replaceChildren(h("p.text", null, shown));

  async function draw(shown) {
    const drawing = ++latestDrawing;
    toggle.hidden = isBrief || !allowsMarkdown(part.mediaType) || !mayBeMarkdown(shown);
    if (toggle.hidden || toggle.ariaPressed === "true") return showSource(shown);
    // A growing text keeps its earlier formatting until the new one is there, so that it does not flicker.
    if (!content.querySelector(".markdown")) showSource(shown);
    const isLatest = () => drawing === latestDrawing;
    // The source stands in for a text that cannot be formatted.
    const formatted = await inTurn(() => isLatest() && renderMarkdown(shown, signal)).catch(() => null);
    if (!isLatest()) return;
    if (formatted) content.replaceChildren(formatted);
    else showSource(shown);
  }

  function toggleSource() {
    toggle.ariaPressed = String(toggle.ariaPressed !== "true");
    fold.update(text);
  }

  function update({ text: newText }) {
    if (newText === text) return;
    text = newText;
    label.hidden = Boolean(isBrief) && !part.filename && !part.mediaType && text.length < RESULT_FOLD.characters;
    fold.update(text);
  }

  return { content: [label, fold.element], update };
}
