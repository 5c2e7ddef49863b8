// How each kind of entry in a task's log reads. log.js says what an entry is.

import { artifactView } from "../../content/artifact.js";
import { metadataView } from "../../content/json.js";
import { listLine, messageView } from "../../content/message.js";
import { arrange, fill, h } from "../../lib/dom.js";
import { dateTime, duration, plural, shortened, stateOf } from "../../lib/format.js";
import { folded } from "../../views/folded.js";
import { disclosure, pagedViews } from "../../views/paged.js";
import { badge, facts } from "../../views/widgets.js";

const quotedText = (text) => text && h("div.quote", null, folded(text));

function quoted(message, context) {
  if (!message) return null;
  const view = messageView(context);
  view.update(message);
  return view.element;
}

/** The first message's time in full, and later ones as the time since. */
function stamp(time, { startTime }) {
  const date = new Date(time);
  const elapsed = date - new Date(startTime);
  const text = time === startTime ? dateTime(date) : `+${duration(Math.max(0, elapsed) / 1000)}`;
  return h("time", { datetime: date.toISOString(), title: date.toISOString() }, text);
}

function request({ message, metadata, extensions, outputModes, forwarded = {}, trace }, context) {
  const about = [
    listLine("Requested extensions", extensions),
    listLine("Accepted output", outputModes),
    listLine("Forwarded headers", Object.keys(forwarded)),
    listLine("Trace", trace && [trace.parent]),
    metadataView("Request metadata", metadata),
  ];
  return [quoted(message, context), h("div.about", null, about)];
}

/** By kind, a function of an entry's details and the views' context. It gives `{title, tone, time, content}`. */
const DESCRIPTIONS = {
  received: (sent, context) => ({ title: "Message received", tone: "busy", time: sent.at, content: request(sent, context) }),
  dispatched: () => ({ title: "Sent to the agent" }),
  undelivered: () => ({ title: "It did not reach the agent", tone: "warn" }),
  repeated: () => ({ title: "Its outcome is unknown, and it is queued again", tone: "warn" }),
  unanswered: () => ({ title: "No answer yet, so later messages of the context no longer wait for it" }),
  inDoubt: () => ({ title: "It may not have reached the agent", tone: "warn" }),
  abandoned: ({ at }) => ({ title: "The task ended before its message had left", tone: "warn", time: at }),
  linked: ({ taskId, contextId, endpoint }) => ({
    title: "The agent named its ids",
    content: facts([["Task", shortened(taskId)], ["Context", shortened(contextId)], ["At", endpoint]]),
  }),
  replied: ({ at, message }, context) => ({ title: "The agent replied", tone: "good", time: at, content: quoted(message, context) }),
  refused: ({ error }) => ({ title: "The message was refused", tone: "bad", content: quotedText(error.message) }),
  errored: ({ at, error }) => ({ title: "The agent answered with an error", tone: "bad", time: at, content: quotedText(error.message) }),
  skipped: ({ reason, start }) => ({ title: `Not passed on: ${reason}`, tone: "warn", content: quotedText(start) }),
  noted: (message, context) => ({ title: "From the agent's history", content: quoted(message, context) }),
  metadata: (json) => ({ title: "The task's metadata changed", content: metadataView("Task metadata", json) }),
  status: ({ status, metadata }, context) => ({
    title: stateOf(status.state).name,
    tone: stateOf(status.state).tone,
    time: status.timestamp,
    content: [quoted(status.message, context), metadataView("Event metadata", metadata)],
  }),
  oldProgressDropped: () => ({ title: "At its size limit, the task dropped its older progress reports for clients", tone: "warn" }),
  cancelRequested: ({ byAncestor, metadata }) => ({
    title: byAncestor ? "Asked to cancel, since a task above it was" : "Asked to cancel",
    tone: "warn",
    content: metadataView("Request metadata", metadata),
  }),
  cancelAnswered: () => ({ title: "The agent answered the cancel" }),
  parked: () => ({ title: "No longer polled until the caller returns" }),
};

function singleEventView({ kind, details }, context) {
  // Later versions may add kinds to the log.
  const { title, tone = "plain", time, content } = DESCRIPTIONS[kind]?.(details, context) ?? { title: kind };
  return { element: h(`li.${tone}`, null, h("header", null, title, time && stamp(time, context)), content) };
}

function artifactVersionView(context) {
  const header = h("header");
  const content = disclosure(artifactView(context));
  const eventMetadata = h("div.about");
  const element = h("li", null, header, content.element, eventMetadata);
  function update({ details: { artifact, chunks, metadata, isReplaced } }) {
    element.className = isReplaced ? "plain" : "busy";
    fill(header, `Artifact ${shortened(artifact.name || artifact.artifactId || "")}`, isReplaced && badge("Replaced", "warn"));
    content.update(`${plural(artifact.parts.length, "part")}${chunks > 1 ? `, in ${plural(chunks, "chunk")}` : ""}`, artifact);
    fill(eventMetadata, metadataView("Event metadata", metadata));
  }
  return { element, update };
}

function reportView(context, { showsTime }) {
  const words = messageView(context);
  const about = h("div.about");
  const element = h("div.parts");
  function update({ time, message, metadata }) {
    if (message) words.update(message);
    fill(about, showsTime && time && stamp(time, context), metadataView("Event metadata", metadata));
    arrange(element, message && words.element, about);
  }
  return { element, update };
}

/** Shows the latest report, and the earlier ones on request. */
function progressView(context) {
  const header = h("header");
  const create = () => reportView(context, { showsTime: true });
  const earlier = disclosure(pagedViews({ create, pageSize: 50, noun: "reports" }));
  const latest = reportView(context, { showsTime: false });
  function update({ details: { reports } }) {
    const { time } = reports.at(-1);
    fill(header, plural(reports.length, "progress report"), time && stamp(time, context));
    earlier.element.hidden = reports.length === 1;
    earlier.update("Earlier reports", reports.slice(0, -1));
    latest.update(reports.at(-1));
  }
  return { element: h("li.busy", null, header, earlier.element, latest.element), update };
}

/** Gives `{element, update(entry)}`, with an `update` only for the kinds that gather events. `context` also has `startTime`. */
export function entryView(entry, context) {
  if (entry.kind === "artifact") return artifactVersionView(context);
  if (entry.kind === "progress") return progressView(context);
  return singleEventView(entry, context);
}
