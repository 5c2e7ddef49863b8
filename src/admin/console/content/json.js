// Data and metadata, from their JSON text.

import { h } from "../lib/dom.js";
import { indented } from "../lib/json.js";
import { folded } from "../views/folded.js";

/** Longer texts would take too long to indent, or to colour. */
const LONGEST_INDENTED = 500_000;
const LONGEST_COLOURED = 20_000;

const COLOURED_TOKEN = /("(?:[^"\\]|\\.)*"?:?|-?\d[\d.eE+-]*|true|false|null)/;

function colour(token) {
  if (!token.startsWith('"')) return h("span.literal", null, token);
  return h(token.endsWith('":') ? "span.name" : "span.string", null, token);
}

function code(text) {
  if (text.length > LONGEST_COLOURED) return h("pre.code", null, text);
  // Every second piece is a match.
  return h("pre.code", null, text.split(COLOURED_TOKEN).map((piece, index) => (index % 2 ? colour(piece) : piece)));
}

export function jsonView(json) {
  return folded(json.length > LONGEST_INDENTED ? json : indented(json), { lines: 24, render: code });
}

/** Gives nothing if there is no metadata. */
export function metadataView(title, json) {
  const isEmpty = !json || json === "{}" || json === "null";
  return isEmpty ? null : h("div.metadata", null, h("small", null, title), jsonView(json));
}
