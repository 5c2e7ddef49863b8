// A task's result, as a client would get it.

import { answerOf, answerView, isFromAgent } from "../../content/answer.js";
import { metadataView } from "../../content/json.js";
import { messageView } from "../../content/message.js";
import { fill, h } from "../../lib/dom.js";
import { plural, stateOf } from "../../lib/format.js";
import { disclosure, pagedViews } from "../../views/paged.js";

function historyEntryView(message, context) {
  const { element, update } = messageView(context);
  return { element: h("div", null, h("small", null, isFromAgent(message) ? "The agent" : "The caller"), element), update };
}

function whyEmpty(state) {
  return stateOf(state).isFinal ? "The task ended with no artifact or message." : "The agent has sent no artifact or message yet.";
}

/** Gives `{element, update(result)}`. */
export function resultView(context) {
  const answer = answerView(context);
  const about = h("div.about", null, h("p.muted", null, "Loading…"));
  const create = (message) => historyEntryView(message, context);
  const history = disclosure(pagedViews({ create, key: ({ messageId }) => messageId, noun: "messages" }));
  history.element.hidden = true;

  function update(result) {
    const { status, metadata, history: messages = [] } = result.task;
    const content = answerOf(result);
    const isEmpty = !content.artifacts?.length && !content.message && !content.problem;
    answer.update(content);
    fill(
      about,
      isEmpty && h("p.muted", null, whyEmpty(status?.state)),
      result.reply && h("small", null, "The agent answered with a bare message, so its client got no task."),
      metadataView("Task metadata", metadata),
    );
    history.element.hidden = messages.length === 0;
    history.update(`History: ${plural(messages.length, "message")}`, messages);
  }

  return { element: h("div.padded.result", null, answer.element, about, history.element), update };
}
