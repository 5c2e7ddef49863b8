// An artifact: its name, its parts and its metadata.

import { fill, h } from "../lib/dom.js";
import { shortened } from "../lib/format.js";
import { metadataView } from "./json.js";
import { listLine } from "./message.js";
import { partsView } from "./parts.js";
import { groupUnnamedChunks } from "./unnamed-chunks.js";

/** Gives `{element, update(artifact)}`. */
export function artifactView(context) {
  const title = h("header");
  const parts = partsView(context);
  const about = h("div.about");
  function update({ artifactId, name, description = "", parts: newParts = [], extensions, metadata }) {
    fill(
      title,
      h("strong", null, shortened(name || "Artifact")),
      h("span.muted", null, shortened(description, 1000)),
      h("span.muted.mono", { title: "The artifact's id" }, shortened(artifactId ?? "")),
    );
    parts.update(context.isBrief ? newParts : groupUnnamedChunks(newParts));
    fill(about, listLine("Extensions", extensions), metadataView("Artifact metadata", metadata));
  }
  return { element: h("div.artifact", null, title, parts.element, about), update };
}
