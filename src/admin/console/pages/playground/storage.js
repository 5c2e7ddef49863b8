// The Playground's conversations, one for each agent. They outlast a reload, and end with the tab or a sign-out.
//
// A conversation is `{agent, draft, files, turns}`, and conversation.js says what a turn is. A file is
// `{filename, mediaType, size, raw}`. A browser stores only a few megabytes, so a large file's `raw` is only in memory.

import { operatorName } from "../../lib/session.js";

const LONGEST_STORED_FILE = 500_000;

/** By operator and agent, since a token can expire and another person sign in without a reload. */
const inMemory = new Map();

const KEY_PREFIX = "playground:";
const storageKey = (agent) => KEY_PREFIX + agent;

/** It is in the storage while a page uses that. So a page that finds it is in a duplicated tab, or follows a crash. */
const IN_USE = "playgroundIsInUse";

const LEFT_TO_OTHER_TAB = "This tab was duplicated or restored, so it does not send this message. The original tab may do so.";

/** Two tabs could send a waiting message with different task ids, and it would then run twice. */
function dropWaitingTurns() {
  for (const key of Object.keys(sessionStorage).filter((name) => name.startsWith(KEY_PREFIX))) {
    const conversation = JSON.parse(sessionStorage.getItem(key));
    for (const turn of conversation.turns) {
      if (turn.phase === "waiting") Object.assign(turn, { phase: "ended", problem: LEFT_TO_OTHER_TAB });
    }
    saveConversation(conversation);
  }
}

const markAsInUse = () => sessionStorage.setItem(IN_USE, "yes");

/** Runs once, when the console starts. */
export function claimConversations() {
  if (sessionStorage.getItem(IN_USE)) dropWaitingTurns();
  markAsInUse();
  addEventListener("pageshow", markAsInUse);
  addEventListener("pagehide", () => sessionStorage.removeItem(IN_USE));
}

export const lastAgent = () => sessionStorage.playgroundAgent;

export function loadConversation(agent) {
  const key = JSON.stringify([operatorName(), agent]);
  if (!inMemory.has(key)) {
    const stored = sessionStorage.getItem(storageKey(agent));
    inMemory.set(key, stored ? JSON.parse(stored) : { agent, draft: "", files: [], turns: [] });
  }
  sessionStorage.playgroundAgent = agent;
  // A new operator's sign-in has cleared the storage.
  markAsInUse();
  return inMemory.get(key);
}

/** Gives whether it is stored. If the storage is full, the files' content is left out first. */
export function saveConversation(conversation) {
  const key = storageKey(conversation.agent);
  for (const longestFile of [LONGEST_STORED_FILE, 0]) {
    const withoutLargeFiles = (name, value) => (name === "raw" && value?.length > longestFile ? undefined : value);
    try {
      sessionStorage.setItem(key, JSON.stringify(conversation, withoutLargeFiles));
      return true;
    } catch (error) {
      if (error.name !== "QuotaExceededError") throw error;
    }
  }
  // An older copy would take messages that have been sent for unsent ones.
  sessionStorage.removeItem(key);
  return false;
}
