// Pictures in an artifact whose parts have no file name. Only their bytes show whether they are one picture or several.

import { fill, h } from "../lib/dom.js";
import { inTurn } from "../lib/in-turn.js";
import { LARGEST_PICTURE, chunkOf, fileView, isHeldFile, isHeldPicture } from "./file.js";

const MOST_CHUNKS = 100;

/** All pictures of one type begin with the same bytes. */
const SIGNATURE_LENGTH = 3;

function mayContinue(first, part) {
  const isLabelledAlike = ["mediaType", "metadata"].every((label) => !part[label] || part[label] === first[label]);
  return isHeldPicture(first) && isHeldFile(part) && !part.filename && isLabelledAlike;
}

/** Makes one part of each picture and the parts that may continue it. That part has them all as `possibleChunks`. */
export function groupUnnamedChunks(parts) {
  const groups = [];
  for (const part of parts) {
    const group = groups.at(-1);
    if (group?.length < MOST_CHUNKS && mayContinue(group[0], part)) group.push(part);
    else groups.push([part]);
  }
  return groups.map((group) => (group.length === 1 ? group[0] : { ...group[0], possibleChunks: group }));
}

/** The parts of a group, with the chunks of each picture as one part. */
async function intoPictures(parts, context) {
  const chunks = parts.map((part) => chunkOf(part, context));
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  if (length > LARGEST_PICTURE || !chunks.every(({ load }) => load)) return parts;
  const pictures = [];
  let signature;
  for (const [index, { load }] of chunks.entries()) {
    const start = new Blob([await inTurn(load)]).slice(0, SIGNATURE_LENGTH);
    const firstBytes = String(new Uint8Array(await start.arrayBuffer()));
    signature ??= firstBytes;
    if (firstBytes === signature) pictures.push({ ...parts[index], chunks: [] });
    pictures.at(-1).chunks.push(parts[index]);
  }
  return pictures;
}

export function unnamedChunksView({ possibleChunks }, context) {
  const element = h("div");
  const show = (parts) => fill(element, parts.map((part) => fileView(part, context)));
  intoPictures(possibleChunks, context).then(show, () => show(possibleChunks));
  return element;
}
