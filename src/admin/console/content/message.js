// A message with all that came with it: its id, what it refers to, and its metadata.

import { fill, h } from "../lib/dom.js";
import { shortened } from "../lib/format.js";
import { metadataView } from "./json.js";
import { partsView } from "./parts.js";

/** A line such as "Extensions: a, b". Gives nothing for an empty list. */
export function listLine(title, values = []) {
  return values.length > 0 && h("small", null, `${title}: `, h("span.mono", null, shortened(values.join(", "), 2000)));
}

/** Gives `{element, update(message)}`. */
export function messageView(context) {
  const parts = partsView(context);
  const about = h("div.about");
  function update(message) {
    parts.update(message.parts ?? []);
    fill(
      about,
      listLine("Message id", [message.messageId].filter(Boolean)),
      listLine("Refers to", message.referenceTaskIds),
      listLine("Extensions", message.extensions),
      metadataView("Message metadata", message.metadata),
    );
  }
  return { element: h("div.quote", null, parts.element, about), update };
}
