// A conversation's messages and answers. It follows a growing answer only while its reader is at the end.

import { answerView } from "../../content/answer.js";
import { arrange, fill, h, search } from "../../lib/dom.js";
import { size, stateOf } from "../../lib/format.js";
import { actionButton } from "../../views/actions.js";
import { folded } from "../../views/folded.js";
import { badge, outcomeBadge, taskLink } from "../../views/widgets.js";
import { cancelTask } from "../task/actions.js";

/** In pixels. A reader who is this near the end counts as being there. */
const NEAR_END = 24;

function ownBubble({ text, files }) {
  const fileLine = ({ filename, size: bytes }) => h("p.attached", null, h("bdi", null, filename), ` · ${size(bytes)}`);
  return h("div.bubble.mine", null, text ? folded(text) : null, files.map(fileLine));
}

const searchLink = ({ messageId }) => h("a", { href: `#/tasks${search({ q: messageId })}` }, "Check whether it ran");

function turnView(turn, conversation, { signal, onChange }) {
  const body = h("div");
  const status = h("footer.row.wrap");
  const withdraw = () => {
    conversation.withdraw(turn);
    onChange();
  };
  const cancel = async () => (await cancelTask(turn.taskId)) && onChange();
  let answer;

  function statusOf({ head, isGone }) {
    if (turn.phase === "waiting") return [badge("Waits for its turn", "plain"), actionButton("Withdraw", withdraw, { style: "small" })];
    if (turn.phase === "sending") return badge("Sending", "busy");
    if (turn.phase === "unknown") return [badge("Outcome unknown", "warn"), searchLink(turn)];
    if (!turn.taskId) return badge("Not sent", "bad");
    if (isGone) return h("small", null, "The gateway no longer has this task.");
    const { isFinal, waitsForCaller } = stateOf(head?.state);
    const isUnanswered = turn.phase === "running" && (!head || waitsForCaller);
    return [
      isUnanswered ? badge("Sent", "busy") : head && outcomeBadge(head),
      head?.waitingFor && !waitsForCaller && h("small", null, `Waiting for ${head.waitingFor}`),
      taskLink(turn.taskId, "Timeline"),
      head && !isFinal && actionButton("Cancel task", cancel, { style: "small.quiet" }),
    ];
  }

  function update() {
    const progress = conversation.progressOf(turn);
    if (turn.taskId || turn.problem) {
      answer ??= answerView({ taskId: turn.taskId, signal });
      answer.update(progress.answer);
      arrange(body, answer.element);
    }
    fill(status, statusOf(progress));
  }

  return { element: h("div.turn", null, ownBubble(turn), h("div.bubble", null, body, status)), update };
}

/** Gives `{element, update(), showEnd()}`. `onChange` runs when the reader has withdrawn or canceled something. */
export function transcriptView(conversation, { signal, onChange }) {
  const turns = h("div.turns");
  const element = h("div.conversation", { role: "log", "aria-label": "Conversation", tabindex: 0, onscroll }, turns);
  const views = new WeakMap();
  let isFollowing = true;
  let lastTop = 0;

  // The end also moves away when an answer grows, so only a move upwards stops the following.
  function onscroll() {
    const { scrollTop, scrollHeight, clientHeight } = element;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END) isFollowing = true;
    else if (scrollTop < lastTop) isFollowing = false;
    lastTop = scrollTop;
  }

  function showEnd() {
    isFollowing = true;
    element.scrollTop = element.scrollHeight;
  }

  function elementOf(turn) {
    if (!views.has(turn)) views.set(turn, turnView(turn, conversation, { signal, onChange }));
    const view = views.get(turn);
    view.update();
    return view.element;
  }

  // Formatted texts and pictures arrive later than their update, so it is the size that is watched.
  const observer = new ResizeObserver(() => isFollowing && showEnd());
  observer.observe(turns);
  signal.addEventListener("abort", () => observer.disconnect());
  // Whoever unfolds a text wants to read it from there.
  turns.addEventListener("click", ({ target }) => {
    if (target.closest(".part button, .parts > button")) isFollowing = false;
  });

  return { element, showEnd, update: () => arrange(turns, conversation.turns.map(elementOf)) };
}
