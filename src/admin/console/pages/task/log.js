// A task's log, gathered into the entries of its timeline.
//
// An entry is `{kind, details, position, revision}`, where `kind` and `details` are those of its first event. Two kinds
// gather further events, and count those in `revision`:
// - "artifact": one version of an artifact with all its chunks. `details` is `{artifact, chunks, metadata, isReplaced}`.
// - "progress": progress reports in a row. `details` is `{reports}`, each `{time, message, metadata}`.

import { isHeldFile } from "../../content/file.js";

/** Bookkeeping that tells an operator nothing, and so does not end a row of progress reports. */
const UNSHOWN_KINDS = ["acknowledged", "accepted", "wholeMessage", "progressDropped", "streamClosed", "watched"];

const areLabelledAlike = (a, b) => a.filename === b.filename && a.mediaType === b.mediaType && a.metadata === b.metadata;

/** Adds a chunk's parts as the gateway does for clients. Only the first can continue a text, and only if `joinsText`. */
function appendParts(parts, added = [], joinsText = false) {
  added.forEach((part, index) => {
    const last = parts.at(-1);
    const continues = last && areLabelledAlike(last, part);
    if (continues && joinsText && index === 0 && last.text !== undefined && part.text !== undefined) {
      last.text += part.text;
    } else if (continues && part.filename && last.chunks && isHeldFile(part)) {
      last.chunks.push(part);
    } else {
      parts.push(isHeldFile(part) ? { ...part, chunks: [part] } : { ...part });
    }
  });
}

export class TaskLog {
  entries = [];

  /** That of the last event that was added. */
  position = 0;

  /** Whether a cancel was asked for, and the agent has not answered it. */
  isCancelPending = false;

  /** By artifact id, the entry of its latest version. */
  #artifacts = new Map();

  #state = null;

  add({ position, event }) {
    this.position = position;
    const [kind, details] = typeof event === "string" ? [event, {}] : Object.entries(event)[0];
    if (kind === "cancelRequested") this.isCancelPending = true;
    if (kind === "cancelAnswered") this.isCancelPending = false;

    if (kind === "artifact") this.#addArtifact(details);
    else if (kind === "status") this.#addStatus(details);
    else if (kind === "said") this.#addPiece(details);
    else if (!UNSHOWN_KINDS.includes(kind)) this.#addEntry(kind, details);
  }

  #addEntry(kind, details) {
    const entry = { kind, details, position: this.position, revision: 0 };
    this.entries.push(entry);
    return entry;
  }

  #addArtifact({ artifact, append, joins, metadata }) {
    let entry = this.#artifacts.get(artifact.artifactId);
    if (entry) entry.revision += 1;
    if (entry && !append) entry.details.isReplaced = true;
    if (!entry || !append) {
      entry = this.#addEntry("artifact", { artifact: { parts: [] }, chunks: 0, isReplaced: false });
      this.#artifacts.set(artifact.artifactId, entry);
    }
    const { details } = entry;
    appendParts(details.artifact.parts, artifact.parts, joins);
    details.artifact = { ...details.artifact, ...artifact, parts: details.artifact.parts };
    details.metadata = metadata ?? details.metadata;
    details.chunks += 1;
  }

  #addStatus(change) {
    const { state, timestamp, message } = change.status;
    const isProgress = state === "TASK_STATE_WORKING" && state === this.#state;
    this.#state = state;
    if (isProgress) this.#addReport({ time: timestamp, message, metadata: change.metadata });
    else this.#addEntry("status", change);
  }

  /** A message with the id of the report before it is a further piece of that. */
  #addPiece({ at, message }) {
    const entry = this.entries.at(-1);
    const earlier = entry?.kind === "progress" && entry.details.reports.at(-1).message;
    if (!earlier || earlier.messageId !== message.messageId) return this.#addReport({ time: at, message });
    appendParts((earlier.parts ??= []), message.parts, true);
    entry.revision += 1;
  }

  #addReport(report) {
    const last = this.entries.at(-1);
    const entry = last?.kind === "progress" ? last : this.#addEntry("progress", { reports: [] });
    entry.details.reports.push(report);
    entry.revision += 1;
  }
}
