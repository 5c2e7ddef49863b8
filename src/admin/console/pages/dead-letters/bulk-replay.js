// The dialogs of a replay of many letters: the question, and then its progress.

import { h } from "../../lib/dom.js";
import { exact, plural } from "../../lib/format.js";
import { confirm, openDialog } from "../../views/dialogs.js";
import { showOutcome } from "../../views/outcome.js";
import { taskLink } from "../../views/widgets.js";
import { isWebhookLetter, replayInOrder } from "./replay.js";

const PROBLEMS_SHOWN = 100;

const OUTCOME_WORDS = {
  failed: "failed",
  waiting: "not accepted yet",
  held: "held back to keep their order",
};

function consequence(letters, hasOlderLetters) {
  const webhooks = letters.filter(isWebhookLetter).length;
  const messages = letters.length - webhooks;
  const inDoubt = letters.filter(({ kind }) => kind === "in_doubt").length;
  const sentences = [
    messages > 0 && `${plural(messages, "message")} will be sent again, oldest first, even where the agent may have done the work.`,
    inDoubt > 0 && `In doubt among them: ${exact(inDoubt)}.`,
    messages > 0 && hasOlderLetters && "They will overtake the older letters on later pages.",
    webhooks > 0 && `${plural(webhooks, "webhook")} will resume at the first notification that was missed. That runs no agent.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function summary(counts, total) {
  const untouched = total - Object.values(counts).reduce((sum, count) => sum + count);
  const others = Object.entries(OUTCOME_WORDS).filter(([outcome]) => counts[outcome] > 0);
  const clauses = [
    `Replayed ${exact(counts.replayed)} of ${plural(total, "dead letter")}`,
    ...others.map(([outcome, words]) => `${exact(counts[outcome])} ${words}`),
    untouched > 0 && `stopped with ${exact(untouched)} left`,
  ];
  return `${clauses.filter(Boolean).join("; ")}.`;
}

async function replayWithProgress(letters) {
  const total = letters.length;
  const counts = { replayed: 0, failed: 0, waiting: 0, held: 0 };
  const status = h("p", { role: "status" });
  const bar = h("progress", { max: total, value: 0, "aria-label": "Letters done" });
  const advice = h("p.muted", null, "Closing this stops the replay after the current letter.");
  const problems = h("ul.replay-problems", { "aria-label": "Letters that were not replayed" });
  const closing = new AbortController();

  const showCount = () => (status.textContent = `${exact(bar.value)} of ${exact(total)} done.`);

  function onRead(count) {
    if (count === total) showCount();
    else status.textContent = `Finding their order: ${exact(count)} of ${exact(total)} read.`;
  }

  function onResult(letter, { outcome, text, taskId = letter.taskId }) {
    counts[outcome] += 1;
    bar.value += 1;
    showCount();
    if (outcome === "replayed" || problems.childElementCount >= PROBLEMS_SHOWN) return;
    problems.append(h("li.text", null, h("div", null, taskLink(taskId)), text));
  }

  const closed = openDialog({ title: "Replay", content: [status, bar, advice, problems], isWide: true });
  closed.then(() => closing.abort());
  let interruption = "";
  try {
    await replayInOrder(letters, { signal: closing.signal, onRead, onResult });
  } catch (error) {
    interruption = ` ${error.message}`;
  }

  const words = summary(counts, total) + interruption;
  const hasFailed = counts.failed > 0 || interruption;
  const tone = hasFailed ? "bad" : counts.replayed === total ? "good" : "warn";
  status.textContent = words;
  status.className = `notice ${tone}`;
  advice.remove();
  if (closing.signal.aborted) showOutcome(tone, words);
  await closed;
}

/** `hasOlderLetters` says that these leave out older ones of the same list. */
export async function confirmAndReplay(letters, { hasOlderLetters = false } = {}) {
  if (letters.length === 0) return;
  const question = `Replay ${plural(letters.length, "dead letter")}?`;
  if (await confirm(question, consequence(letters, hasOlderLetters), "Replay")) await replayWithProgress(letters);
}
