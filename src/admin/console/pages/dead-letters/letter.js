// One dead letter in the list, with its actions.

import { call } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { callerName, causeOf } from "../../lib/format.js";
import { may } from "../../lib/session.js";
import { actionButton } from "../../views/actions.js";
import { confirm } from "../../views/dialogs.js";
import { folded } from "../../views/folded.js";
import { showOutcome } from "../../views/outcome.js";
import { agentLink, badge, chip, taskLink, when } from "../../views/widgets.js";
import { isReplayable, isWebhookLetter, replayLetter } from "./replay.js";

const TONES = { replayed: "good", waiting: "warn", failed: "bad" };

async function replay(letter) {
  const { name, advice } = causeOf(letter.kind);
  if (letter.kind === "in_doubt" && !(await confirm(name, advice, "Replay"))) return;
  const { outcome, text, taskId } = await replayLetter(letter);
  showOutcome(TONES[outcome], `${text} `, taskLink(taskId, "Open its task"));
}

async function discard(letter) {
  const consequence = isWebhookLetter(letter)
    ? `The webhook ${letter.webhookId} will never get the notifications that it missed. Later ones are delivered.`
    : "It can then no longer be replayed. Its task stays.";
  if (!(await confirm("Discard this dead letter?", consequence, "Discard", { isDangerous: true }))) return;
  await call(`dead-letters/${letter.id}`, { method: "DELETE" });
  showOutcome("good", "Discarded.");
}

/** A traceback names its cause in its last line, so that line stays in view below the fold. */
function reasonText(reason) {
  const text = reason.trimEnd();
  const lastLine = text.slice(text.lastIndexOf("\n") + 1).slice(-300);
  const render = (shown) => h("p.text", null, shown, shown !== text && `\n${lastLine}`);
  return folded(text, { characters: 600, lines: 6, render });
}

/** `onChange` is called after each action, whatever came of it. */
export function letterRow(letter, onChange) {
  const { id, kind, agent, caller, taskId, webhookId, time, reason } = letter;
  const button = (verb, act) => actionButton(verb, () => act(letter).finally(onChange), { style: "small", label: `${verb} letter ${id}` });
  const header = h(
    "div.row.wrap",
    null,
    badge(causeOf(kind).name, "bad"),
    taskLink(taskId),
    isWebhookLetter(letter) && chip(`Webhook ${webhookId}`),
    h("small", null, agentLink(agent), ` · ${callerName(caller)} · `, when(time)),
  );
  return h(
    "article.letter",
    { "aria-label": `Letter ${id}` },
    h("div.letter-words", null, header, reason === null ? h("small", null, "Its reason needs the role support.") : reasonText(reason)),
    may("operator", agent) && h("div.row", null, isReplayable(letter) && button("Replay", replay), button("Discard", discard)),
  );
}
