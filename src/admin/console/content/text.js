// A text part: formatted if it is Markdown, with its source a click away.

import { isRefusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { inTurn } from "../lib/in-turn.js";
import { saveFile } from "../lib/save.js";
import { foldingView } from "../views/folded.js";
import { caption } from "./caption.js";
import { mayBeMarkdown, renderMarkdown } from "./markdown.js";

const RESULT_FOLD = { characters: 6000, lines: 80 };

/** Most agents write Markdown, and name no type for it. */
const allowsMarkdown = (mediaType) => !mediaType || /^text\/(x-)?markdown/i.test(mediaType);

function whyUnformatted(error) {
  const cause = isRefusal(error, 413) ? "is too large to be formatted" : "could not be formatted just now";
  return h("small", null, `This text ${cause}, so its source is shown.`);
}

/** A view whose text may grow. A brief one shows only the source, and has a caption only where that tells something. */
export function textView(part, { signal, isBrief }) {
  const content = h("div");
  const fold = foldingView(content, draw, isBrief ? {} : RESULT_FOLD);
  const toggle = h("button.small.quiet", { type: "button", "aria-pressed": "false", hidden: true, onclick: toggleSource }, "Source");
  const save = h("button.small.quiet", { type: "button", onclick: () => saveFile(part.filename || "text.txt", text) }, "Save");
  const label = caption(part, null, toggle, save);
  let text = null;
  let latestDrawing = 0;

  const showSource = (shown, ...note) => content.replaceChildren(...note, h("p.text", null, shown));

  async function draw(shown) {
    const drawing = ++latestDrawing;
    toggle.hidden = isBrief || !allowsMarkdown(part.mediaType) || !mayBeMarkdown(shown);
    if (toggle.hidden || toggle.ariaPressed === "true") return showSource(shown);
    // A growing text keeps its earlier formatting until the new one is there, so that it does not flicker.
    if (!content.querySelector(".markdown")) showSource(shown);
    const isLatest = () => drawing === latestDrawing;
    try {
      const formatted = await inTurn(() => isLatest() && renderMarkdown(shown, signal));
      if (isLatest()) content.replaceChildren(formatted);
    } catch (error) {
      if (isLatest()) showSource(shown, whyUnformatted(error));
    }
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
