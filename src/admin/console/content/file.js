// A file part. Only files that the gateway holds are read: a URL of an agent's or a caller's is never fetched or linked.

import { callForBlob, taskPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { shortened, size } from "../lib/format.js";
import { inTurn } from "../lib/in-turn.js";
import { saveFile } from "../lib/save.js";
import { actionButton } from "../views/actions.js";
import { folded } from "../views/folded.js";
import { caption } from "./caption.js";

/** Not SVG, which is a document and can hold scripts. */
const PICTURE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif"];
export const LARGEST_PICTURE = 20_000_000;

/** `gateway:ID/SIZE`. In a task's log a large file has no id. */
const HELD_FILE = /^gateway:(\w[\w.-]*|-[\w.-]*|)\/(\d+)$/;

export const isHeldFile = ({ raw, url }) => raw !== undefined || HELD_FILE.test(url);

const typeOf = (part) => part.mediaType?.split(";")[0].trim().toLowerCase();

export const isHeldPicture = (part) => isHeldFile(part) && PICTURE_TYPES.includes(typeOf(part));

/** One chunk's `length`, and `load` if its bytes can be had. */
export function chunkOf({ raw, url }, { taskId, signal }) {
  if (raw !== undefined) {
    const padding = raw.slice(-2).split("=").length - 1;
    const load = () => Uint8Array.from(atob(raw), (letter) => letter.charCodeAt(0));
    return { length: Math.floor((raw.length * 3) / 4) - padding, load };
  }
  const [, id, length] = url.match(HELD_FILE);
  return { length: Number(length), load: id && (() => callForBlob(`${taskPath(taskId)}/files/${id}`, { signal })) };
}

function picture(loadBlob, name) {
  const image = h("img", { alt: name, hidden: true });
  const fail = () => image.replaceWith(h("small", null, "It cannot be shown as a picture."));
  inTurn(loadBlob).then((blob) => {
    image.src = URL.createObjectURL(blob);
    image.decode().then(() => (image.hidden = false), fail).finally(() => URL.revokeObjectURL(image.src));
  }, fail);
  return image;
}

function urlView(part) {
  return [caption(part, "a URL, which is not fetched"), folded(part.url ?? "", { render: (url) => h("p.text.mono", null, url) })];
}

/** A part from a task's log may have `chunks`: the parts that make up its file together. */
export function fileView(part, context) {
  if (!isHeldFile(part)) return urlView(part);
  const chunks = (part.chunks ?? [part]).map((chunk) => chunkOf(chunk, context));
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  if (!chunks.every(({ load }) => load)) return caption(part, size(length));

  const name = shortened(part.filename || "file");
  const loadBlob = async () => new Blob(await Promise.all(chunks.map(({ load }) => load())), { type: typeOf(part) });
  const save = actionButton("Save", async () => saveFile(name, await loadBlob()), { style: "small.quiet", label: `Save ${name}` });
  const isShown = !context.isBrief && isHeldPicture(part) && length <= LARGEST_PICTURE;
  return [caption(part, size(length), save), isShown && picture(loadBlob, name)];
}
