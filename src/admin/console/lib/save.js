// Saving a file from the page.

import { h } from "./dom.js";

const TIME_TO_START_SAVING_MS = 60_000;

/** `content` is a text, bytes or a blob. */
export function saveFile(filename, content) {
  // Under this type a browser saves the file, and never opens it.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), TIME_TO_START_SAVING_MS);
}
