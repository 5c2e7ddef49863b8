// A conversation with an agent, and the commands that send its next message as a client.

import { agentPath, call, nullIfMissing } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { replaceQuery, setTitle } from "../lib/place.js";
import { poll } from "../lib/poll.js";
import { restartable } from "../lib/restartable-poll.js";
import { may } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { agentNames, offerAgents } from "../views/agent-picker.js";
import { confirm } from "../views/dialogs.js";
import { empty, heading, panel } from "../views/widgets.js";
import { commandsView } from "./playground/client-commands.js";
import { composerView } from "./playground/composer.js";
import { Conversation } from "./playground/conversation.js";
import { lastAgent } from "./playground/storage.js";
import { transcriptView } from "./playground/transcript.js";

const BUSY_POLL_SECONDS = 0.3;

/** A task that waits for its caller may be answered or canceled elsewhere. */
const IDLE_POLL_SECONDS = 2;
const CARD_POLL_SECONDS = 2;

const NOT_STORED = "This conversation is too large for the browser to keep, so a reload will lose it.";
const DROPS_UNSENT = "Messages that wait will not be sent. One that is being sent may still run.";

/** The conversation with one agent, until `signal` aborts. Gives `{elements, clear()}`. */
function chatView(agent, signal) {
  const conversation = new Conversation(agent);
  const transcript = transcriptView(conversation, { signal, onChange: () => advance() });
  const clientCommands = commandsView(conversation);
  const composer = composerView(conversation, { onEdit: draw, onSend });
  const warning = h("div.notice.warn");
  const advance = restartable(signal, (pollSignal) => {
    draw();
    poll(pollSignal, IDLE_POLL_SECONDS, async () => {
      await conversation.advance(pollSignal, draw);
      return conversation.isBusy ? BUSY_POLL_SECONDS : IDLE_POLL_SECONDS;
    });
  });
  let card;

  function draw() {
    transcript.update();
    clientCommands.update(card);
    fill(warning, !conversation.isStored && NOT_STORED);
  }

  function onSend() {
    advance();
    transcript.showEnd();
  }

  async function clear() {
    if (conversation.hasUnsentTurns && !(await confirm("Drop the unsent messages?", DROPS_UNSENT, "Drop them"))) return;
    conversation.clear();
    advance();
  }

  // An agent that is away now may have a card later.
  poll(signal, CARD_POLL_SECONDS, async () => {
    card = (await call(agentPath(agent), { signal }).catch(nullIfMissing))?.card;
    if (!card) return CARD_POLL_SECONDS;
    composer.showExamples(card);
    draw();
    return "done";
  });

  advance();
  const chat = h("section.panel.chat", { "aria-label": "Chat" }, transcript.element, warning, composer.element);
  return { elements: [chat, panel("Send it as a client", clientCommands.element)], clear };
}

export default function playgroundPage({ query, signal }) {
  const picker = h("select", { "aria-label": "Agent", onchange: () => open(picker.value) });
  const restart = actionButton("New conversation", () => chat?.clear());
  const columns = h("div.columns.playground");
  const isUsable = (agent) => agent && may("operator", agent);
  let chat;

  const open = restartable(signal, (chatSignal, agent) => {
    chat = chatView(agent, chatSignal);
    columns.replaceChildren(...chat.elements);
    replaceQuery({ agent });
    setTitle(`${agent} · Playground`);
  });

  // A conversation that was begun earlier is shown at once, also while the gateway is away.
  const wanted = [query.get("agent"), lastAgent()].find(isUsable);
  if (wanted) {
    offerAgents(picker, { names: [] }, wanted);
    open(wanted);
  }
  poll(signal, CARD_POLL_SECONDS, async () => {
    const { names, unlisted } = await agentNames(signal);
    const usable = names.filter(isUsable);
    const chosen = wanted ?? usable[0];
    if (!chosen) return fill(columns, h("div.panel", null, empty("No agent to talk to", "Register one on the Agents page.")));
    offerAgents(picker, { names: usable, unlisted }, chosen);
    if (!wanted) open(chosen);
    return "done";
  });

  return [heading("Playground", "Messages go through the gateway like a client's, and are kept as tasks.", picker, restart), columns];
}
