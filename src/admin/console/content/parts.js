// The parts of a message or an artifact, each on its own. Nothing in them is ever run, or parsed as markup.
//
// The views here take a `context`: `{taskId, signal, isBrief}`. A brief view asks the gateway for nothing by itself.

import { h } from "../lib/dom.js";
import { saveFile } from "../lib/save.js";
import { pagedViews } from "../views/paged.js";
import { caption } from "./caption.js";
import { fileView } from "./file.js";
import { jsonView, metadataView } from "./json.js";
import { textView } from "./text.js";
import { unnamedChunksView } from "./unnamed-chunks.js";

const isText = (part) => part.text !== undefined;

function dataView(part) {
  const onclick = () => saveFile(part.filename || "data.json", part.data);
  return [caption(part, "data", h("button.small.quiet", { type: "button", onclick }, "Save")), jsonView(part.data)];
}

function contentView(part, context) {
  if (isText(part)) return textView(part, context);
  if (part.possibleChunks) return { content: unnamedChunksView(part, context) };
  return { content: part.data === undefined ? fileView(part, context) : dataView(part) };
}

function partView(part, context) {
  const { content, update } = contentView(part, context);
  return { element: h("div.part", null, content, metadataView("Part metadata", part.metadata)), update };
}

/** A text that grows keeps its view. Any other change to a part gives it a new one. */
function partKey(part) {
  const content = isText(part) ? "text" : (part.data ?? part.url ?? part.raw);
  return [part.filename, part.mediaType, part.metadata, part.chunks?.length, part.possibleChunks?.map(partKey), content].join("\n");
}

/** Gives `{element, update(parts)}`. */
export function partsView(context) {
  return pagedViews({ create: (part) => partView(part, context), key: partKey, noun: "parts" });
}
