// A conversation with one agent: it sends the messages one after another, and reads their answers.
//
// A turn is one message, `{messageId, text, files}`, and what has become of it. It is in one of these phases:
// - "waiting": an earlier turn is still running.
// - "sending": it has `ids`, which name the context and the task that it continues. They are stored before it is
//   sent, so that a retry after an outage or a reload is the same message, which the gateway runs only once.
//   It counts its `attempts`, which began at the time `firstTried`.
// - "running": the gateway has stored it, in the task `taskId`.
// - "ended": the agent has answered or asked, or the turn has a `problem`.
// - "unknown": it is no longer tried, and the gateway may or may not have stored it. It has a `problem`.

import { answerOf, isFromAgent } from "../../content/answer.js";
import { Refusal, TRANSFER_TIMEOUT_SECONDS, agentPath, call, isRefusal, taskPath } from "../../lib/api.js";
import { stateOf } from "../../lib/format.js";
import { newId } from "../../lib/ids.js";
import { readResult } from "../../lib/task-content.js";
import { loadConversation, saveConversation } from "./storage.js";

/** The gateway recognizes a retry only for a time, and a tab can stay open for days. */
const LONGEST_RETRYING_MS = 10 * 60_000;

const LOST_FILE = "A file was too large to be kept through the reload.";
const NOT_CONFIRMED = "The gateway did not confirm this message in time.";

const isOpen = ({ phase }) => phase !== "ended" && phase !== "unknown";

function messageOf({ messageId, text, files, ids }) {
  const fileParts = files.map(({ filename, mediaType, raw }) => ({ filename, mediaType, raw }));
  return { messageId, role: "ROLE_USER", parts: [...(text ? [{ text }] : []), ...fileParts], ...ids };
}

/** What the agent said after the turn's message, and before the next one. */
function messagesAfter({ messageId }, { history = [] }) {
  const own = history.findIndex((message) => message.messageId === messageId);
  if (own < 0) return [];
  const later = history.slice(own + 1);
  const next = later.findIndex((message) => !isFromAgent(message));
  return next < 0 ? later : later.slice(0, next);
}

/** A task shows the question that a turn answers until the agent has taken that answer. */
const showsOldQuestion = (turn, { status }) => Boolean(turn.ids.taskId) && status.timestamp === turn.questionTime;

function hasEnded(turn, { task, error }) {
  const { isFinal, waitsForCaller } = stateOf(task.status.state);
  if (error || isFinal) return true;
  return waitsForCaller && (!showsOldQuestion(turn, task) || messagesAfter(turn, task).length > 0);
}

export class Conversation {
  /** By task id: `{head, result}`, or null for a task that the gateway no longer has. */
  #tasks = new Map();

  /** False if it has outgrown the browser's storage. */
  isStored = true;

  constructor(agent) {
    this.kept = loadConversation(agent);
  }

  get turns() {
    return this.kept.turns;
  }

  get isBusy() {
    return this.turns.some(isOpen);
  }

  get hasUnsentTurns() {
    return this.turns.some(({ phase }) => phase === "waiting" || phase === "sending");
  }

  get #latestTaskId() {
    return this.turns.findLast(({ taskId }) => taskId)?.taskId;
  }

  /** The gateway's summary of the latest task, once that has been read. */
  get latestTask() {
    return this.#tasks.get(this.#latestTaskId)?.head;
  }

  /** The ids with which a message continues the conversation, and answers the agent's question if there is one. */
  get nextIds() {
    const task = this.latestTask;
    return { contextId: task?.contextId, taskId: stateOf(task?.state).waitsForCaller ? task.id : undefined };
  }

  save() {
    this.isStored = saveConversation(this.kept);
  }

  /** Turns the draft into a turn. */
  submitDraft() {
    const { draft, files } = this.kept;
    this.turns.push({ phase: "waiting", messageId: newId(), text: draft.trim() && draft, files });
    Object.assign(this.kept, { draft: "", files: [] });
    this.save();
  }

  withdraw(turn) {
    if (turn.phase === "waiting") this.kept.turns = this.turns.filter((other) => other !== turn);
    this.save();
  }

  clear() {
    this.kept.turns = [];
    this.save();
  }

  /** What to show for a turn that the gateway has stored: `{answer, head, isGone}`. Only a task's last turn has `head`. */
  progressOf(turn) {
    const known = this.#tasks.get(turn.taskId);
    if (!known) return { answer: { problem: turn.problem }, isGone: known === null };
    const { head, result } = known;
    const said = messagesAfter(turn, result.task).at(-1);
    const isLastOfTask = turn === this.turns.findLast(({ taskId }) => taskId === turn.taskId);
    if (!isLastOfTask) return { answer: { message: said, problem: turn.problem } };
    const answer = answerOf(result);
    return { answer: showsOldQuestion(turn, result.task) ? { ...answer, message: said } : answer, head };
  }

  /** Reads what has changed, and sends the next message if its time has come. Calls `onChange` after each step. */
  async advance(signal, onChange) {
    for (const taskId of new Set(this.turns.map((turn) => turn.taskId).filter(Boolean).reverse())) {
      if (!this.#isSettled(taskId)) await this.#readTask(taskId, signal);
    }
    const turn = this.turns.find(isOpen);
    if (turn?.phase === "running") this.#endIfAnswered(turn);
    else if (turn?.phase === "waiting") this.#prepare(turn);
    onChange();
    if (turn?.phase === "sending") {
      await this.#send(turn, signal);
      onChange();
    }
  }

  #isSettled(taskId) {
    const known = this.#tasks.get(taskId);
    return known === null || Boolean(known && stateOf(known.head.state).isFinal);
  }

  async #readTask(taskId, signal) {
    try {
      const head = await call(taskPath(taskId), { signal });
      const earlier = this.#tasks.get(taskId)?.result;
      const result = earlier?.position >= head.events ? earlier : await readResult(taskId, signal);
      // The result is the later of the two, so its state is the one that fits its content.
      this.#tasks.set(taskId, { head: { ...head, state: result.task.status.state }, result });
    } catch (error) {
      if (!isRefusal(error, 404)) throw error;
      this.#tasks.set(taskId, null);
    }
  }

  #change(turn, changes) {
    Object.assign(turn, changes);
    this.save();
  }

  #endIfAnswered(turn) {
    const result = this.#tasks.get(turn.taskId)?.result;
    if (!result || hasEnded(turn, result)) this.#change(turn, { phase: "ended", problem: result?.error?.message });
  }

  #prepare(turn) {
    const ids = this.nextIds;
    const questionTime = this.#tasks.get(ids.taskId)?.result.task.status.timestamp;
    this.#change(turn, { phase: "sending", ids, questionTime, firstTried: Date.now(), attempts: 0 });
  }

  #giveUp(turn, problem, { mayBeStored }) {
    this.#change(turn, { phase: mayBeStored ? "unknown" : "ended", problem });
  }

  async #send(turn, signal) {
    const mayBeStored = turn.attempts > 0;
    if (turn.files.some(({ raw }) => raw === undefined)) return this.#giveUp(turn, LOST_FILE, { mayBeStored });
    if (Date.now() - turn.firstTried > LONGEST_RETRYING_MS) return this.#giveUp(turn, NOT_CONFIRMED, { mayBeStored });
    this.#change(turn, { attempts: turn.attempts + 1 });
    const path = `${agentPath(this.kept.agent)}/message:send`;
    const options = { method: "POST", json: { message: messageOf(turn) }, timeoutSeconds: TRANSFER_TIMEOUT_SECONDS, signal };
    try {
      const { taskId } = await call(path, options);
      const files = turn.files.map((file) => ({ ...file, raw: undefined }));
      this.#change(turn, { phase: "running", taskId, files });
    } catch (error) {
      // While the gateway or its store is away, or until the sender has signed in again, the turn stays and is retried.
      if (!(error instanceof Refusal) || error.code === 401 || error.code === 503) throw error;
      if (error.code >= 500) this.#giveUp(turn, error.message, { mayBeStored: true });
      else if (await this.#hasOutdatedIds(turn, signal)) this.#change(turn, { phase: "waiting" });
      else this.#giveUp(turn, error.message, { mayBeStored });
    }
  }

  /** What the message was to continue may just have ended or been erased. The message then goes on without that. */
  async #hasOutdatedIds({ ids }, signal) {
    if (!ids.contextId) return false;
    await this.#readTask(this.#latestTaskId, signal);
    return JSON.stringify(this.nextIds) !== JSON.stringify(ids);
  }
}
