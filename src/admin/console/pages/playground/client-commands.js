// The commands with which a client would send the conversation's next message.

import { TASK_ID_VARIABLE, commands } from "../../lib/commands.js";
import { fill, h } from "../../lib/dom.js";
import { newId } from "../../lib/ids.js";
import { snippet } from "../../views/copy.js";
import { empty } from "../../views/widgets.js";

/** A shell takes no longer argument. */
const LONGEST_TEXT = 100_000;

const OTHER_CALLER =
  "A client can continue only its own tasks, and this one belongs to the caller (console). " +
  "Send the first message with your own credentials, and set TASK_ID to the id of the task that you get.";

/** The ids for a client, and what must be said of them. Without authentication, everyone is the same nameless caller. */
function continuation({ nextIds, latestTask }) {
  if (latestTask?.caller === "") {
    const note = nextIds.taskId ? "These answer the agent's question, in the same task." : "These continue the conversation.";
    return { ids: nextIds, note };
  }
  return nextIds.taskId ? { ids: { taskId: TASK_ID_VARIABLE }, note: OTHER_CALLER } : { ids: {} };
}

/** Gives `{element, update(card)}`. */
export function commandsView(conversation) {
  const element = h("div.snippets");
  let shownFor;

  function update(card) {
    const { draft, files } = conversation.kept;
    const { ids, note } = continuation(conversation);
    const text = draft || (ids.taskId ? "Your answer" : conversation.turns.at(-1)?.text || "Hello");
    // The message's id stays the same for as long as the message does.
    const subject = JSON.stringify([Boolean(card), ids, text, files.length]);
    if (subject === shownFor) return;
    shownFor = subject;

    if (!card) return fill(element, empty("No card yet", "The agent has not been reached."));
    if (text.length > LONGEST_TEXT) return fill(element, empty("Too long", "This message does not fit on a command line."));
    const message = { messageId: newId(), role: "ROLE_USER", parts: [{ text }], ...ids };
    const notes = [note, files.length > 0 && "The files are left out."].filter(Boolean).join(" ");
    fill(element, notes ? h("small", null, notes) : null, commands(card, message).map((command) => snippet(command.title, command.text)));
  }

  return { element, update };
}
