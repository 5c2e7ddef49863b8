// What an agent has answered: its artifacts, then its words, and the error if there was one.

import { fill, h } from "../lib/dom.js";
import { folded } from "../views/folded.js";
import { pagedViews } from "../views/paged.js";
import { artifactView } from "./artifact.js";
import { partsView } from "./parts.js";

export const isFromAgent = (message) => message.role === "ROLE_AGENT";

/** The answer in a task's result. An agent that keeps its words out of the status has them last in the history. */
export function answerOf({ task, reply, error }) {
  // The gateway keeps a bare reply as the task's artifact too.
  if (reply) return { message: reply };
  const last = task.history?.at(-1);
  const message = task.status?.message ?? (last && isFromAgent(last) ? last : undefined);
  const repeatsError = error && message?.parts?.length === 1 && message.parts[0].text === error.message;
  return { artifacts: task.artifacts, message: repeatsError ? undefined : message, problem: error?.message };
}

/** Gives `{element, update({artifacts, message, problem})}`. */
export function answerView(context) {
  const artifactList = pagedViews({ create: () => artifactView(context), key: ({ artifactId }) => artifactId, noun: "artifacts" });
  const words = partsView(context);
  const notice = h("div.notice.bad");
  function update({ artifacts = [], message, problem }) {
    artifactList.update(artifacts);
    words.update(message?.parts ?? []);
    fill(notice, problem && folded(problem));
  }
  return { element: h("div.answer", null, artifactList.element, words.element, notice), update };
}
