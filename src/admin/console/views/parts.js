// What messages and artifacts hold. Nothing here is ever run, parsed as markup, or fetched from a URL.

import { h } from "../lib/dom.js";
import { size } from "../lib/format.js";

// Not SVG, which is a document and can hold scripts.
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif"];

/** Characters of one text that are shown. The rest is offered as a file. */
const SHOWN = 200_000;

const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

function saveButton(text, filename, content) {
  const onclick = () => {
    // Under this type a browser saves the file, and never opens it.
    const href = URL.createObjectURL(new Blob([content()], { type: "application/octet-stream" }));
    h("a", { href, download: filename }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return h("button.small", { type: "button", onclick }, text);
}

export function json(value) {
  const text = JSON.stringify(value, null, 2);
  if (text.length > SHOWN) {
    return h("div.parts", null, h("pre.code", null, text.slice(0, SHOWN)), saveButton("Save all of it", "data.json", () => text));
  }
  const kind = (token) => (token.endsWith(":") ? "name" : token.startsWith('"') ? "string" : "literal");
  const tokens = text.split(JSON_TOKEN).map((token, index) => (index % 2 ? h(`span.${kind(token)}`, null, token) : token));
  return h("pre.code", null, tokens);
}

function file({ raw, url, filename, mediaType }) {
  const type = mediaType?.split(";")[0].trim().toLowerCase();
  const bytes = () => Uint8Array.from(atob(raw), (letter) => letter.charCodeAt(0));
  const length = raw && Math.floor((raw.length * 3) / 4) - (raw.slice(-2).split("=").length - 1);
  const caption = h(
    "figcaption",
    null,
    h("strong", null, filename || "file"),
    h("span.muted", null, [mediaType, length && size(length)].filter(Boolean).join(" · ")),
    raw ? saveButton("Save", filename || "file", bytes) : h("span.mono", null, url),
  );
  const picture = raw && PICTURES.includes(type) && h("img", { src: `data:${type};base64,${raw}`, alt: filename || "A picture" });
  return h("figure.file", null, picture || null, caption);
}

/** Shows parts, to which more can be added. With `joinsText`, texts in a row read as one, as chunks should. */
export function partList(parts, { joinsText = false } = {}) {
  const element = h("div.parts");
  let run = null;

  function addText(text) {
    if (!run || !joinsText) {
      run = { pieces: [], length: 0, element: element.appendChild(h("p.text")) };
    }
    const { pieces, length } = run;
    pieces.push(text);
    run.length += text.length;
    if (length >= SHOWN) return;
    run.element.append(text.slice(0, SHOWN - length));
    if (run.length >= SHOWN) element.append(saveButton("Save all of it", "text.txt", () => pieces.join("")));
  }

  function add(more = []) {
    for (const part of more) {
      if (part.text !== undefined) {
        addText(part.text);
      } else {
        run = null;
        element.append("data" in part ? json(part.data) : file(part));
      }
    }
  }

  add(parts);
  return { element, add };
}

export const messageView = (message) => message && partList(message.parts).element;

/** Follows a task's artifacts. `change` returns an element to show, or null if the change grew an earlier one. */
export function artifactTracker() {
  const lists = new Map();
  return function change({ artifact, append }) {
    const known = append && lists.get(artifact.artifactId);
    if (known) {
      known.add(artifact.parts);
      return null;
    }
    const list = partList(artifact.parts, { joinsText: true });
    lists.set(artifact.artifactId, list);
    const title = h("header", null, h("strong", null, artifact.name || artifact.artifactId), h("span.muted", null, artifact.description));
    return h("div.artifact", null, title, list.element);
  };
}
