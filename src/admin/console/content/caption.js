// The line that names a part, and holds its buttons.

import { h } from "../lib/dom.js";
import { shortened } from "../lib/format.js";

export function caption({ filename, mediaType }, details, ...buttons) {
  const words = [mediaType && shortened(mediaType), details].filter(Boolean).join(" · ");
  const name = filename && h("strong", null, h("bdi", null, shortened(filename)));
  return h("div.caption", null, name, words && h("span.muted", null, words), buttons);
}
