// A conversation with an agent, and the commands that send the same message as a client.

import { call, poll, stream } from "../lib/api.js";
import { commands } from "../lib/commands.js";
import { fill, h } from "../lib/dom.js";
import { stateOf } from "../lib/format.js";
import { artifactTracker, messageView } from "../views/parts.js";
import { copyButton, empty, heading, offer, panel, stateBadge, taskLink } from "../views/widgets.js";

// Kept while other pages are open, so that a look at a timeline does not end the conversation.
let conversation = null;

const newConversation = (agent) => ({ agent, log: h("div.conversation", { role: "log", "aria-label": "Conversation" }) });
const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
const userMessage = (text) => ({ messageId: newId(), role: "ROLE_USER", parts: [{ text }] });

/** Sends one message and shows its answer as it comes. `talk` learns the ids that the next message needs. */
async function takeTurn(talk, text) {
  const { agent, log, contextId, waitingTask } = talk;
  const message = { ...userMessage(text), contextId, taskId: waitingTask };
  const [content, status, footer] = [h("div.parts"), h("div"), h("footer.row", null, stateBadge("TASK_STATE_SUBMITTED"))];
  const changeArtifact = artifactTracker();
  const show = (element) => element && content.append(element);
  log.append(h("div.bubble.mine", null, messageView(message)), h("div.bubble", null, content, status, footer));

  function showStatus(taskId, { state, message }) {
    talk.waitingTask = stateOf(state).isFinal ? undefined : taskId;
    fill(status, messageView(message));
    fill(footer, stateBadge(state), taskLink(taskId, "Timeline"));
  }

  try {
    log.scrollTop = log.scrollHeight;
    const body = JSON.stringify({ message });
    for await (const update of stream(`agents/${encodeURIComponent(agent)}/message:stream`, { method: "POST", body })) {
      const { task, message: reply, statusUpdate, artifactUpdate } = update;
      talk.contextId = Object.values(update)[0].contextId ?? talk.contextId;
      if (task) showStatus(task.id, task.status);
      if (task && !waitingTask) task.artifacts?.forEach((artifact) => show(changeArtifact({ artifact })));
      if (statusUpdate) showStatus(statusUpdate.taskId, statusUpdate.status);
      if (artifactUpdate) show(changeArtifact(artifactUpdate));
      if (reply) {
        show(messageView(reply));
        fill(footer);
      }
      requestAnimationFrame(() => (log.scrollTop = log.scrollHeight));
    }
  } catch (error) {
    fill(footer, h("p.notice.bad", { role: "alert" }, error.message));
  }
}

export default function playground({ query, signal }) {
  const picker = h("select", { "aria-label": "Agent", onchange: () => begin(picker.value) });
  const [stage, examples, snippets] = [h("div.thread"), h("div.chips"), h("div.snippets")];
  const input = h("textarea", {
    rows: 2,
    "aria-label": "Message",
    "data-shortcut": true,
    placeholder: "Write a message. Enter sends it, and Shift+Enter starts a line.",
    oninput: () => showCommands(),
    onkeydown: (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing ? send(event) : undefined,
  });
  const submit = h("button.primary", { disabled: true }, "Send");
  let agents = [];

  const card = () => agents.find(({ name }) => name === conversation?.agent)?.card;

  function showCommands() {
    const snippet = ({ title, text }) =>
      h("div.snippet", null, h("header", null, title, copyButton(title, text)), h("pre.code", { "aria-label": title }, text));
    const message = userMessage(input.value || conversation?.lastText || "Hello");
    fill(snippets, card() ? commands(card(), message).map(snippet) : empty("No card yet", "The agent has not been reached."));
  }

  function showAgent() {
    const suggest = (text) => {
      input.value = text;
      input.focus();
      showCommands();
    };
    const samples = (card()?.skills ?? []).flatMap((skill) => skill.examples ?? []).slice(0, 4);
    fill(examples, samples.map((text) => h("button.small", { type: "button", title: text, onclick: () => suggest(text) }, text)));
    showCommands();
  }

  function begin(agent, talk = newConversation(agent)) {
    conversation = talk;
    stage.replaceChildren(talk.log);
    talk.log.scrollTop = talk.log.scrollHeight;
    submit.disabled = false;
    showAgent();
  }

  function send(event) {
    event.preventDefault();
    if (submit.disabled || !input.value.trim()) return;
    takeTurn(conversation, (conversation.lastText = input.value));
    input.value = "";
  }

  poll(signal, 2, async () => {
    const answer = await call("agents", { signal });
    const [isFirst, hadCard] = [agents.length === 0, card()];
    agents = answer.agents;
    if (isFirst) {
      const names = agents.map(({ name }) => name);
      const agent = [query.get("agent"), conversation?.agent].find((name) => names.includes(name)) ?? names[0];
      offer(picker, names.map((name) => [name, name]), agent);
      begin(agent, conversation?.agent === agent ? conversation : undefined);
    } else if (!hadCard && card()) {
      showAgent();
    }
    // The picker may yet choose an agent that is down now.
    return agents.every((agent) => agent.card) ? "done" : "more";
  });

  const restart = h("button", { type: "button", onclick: () => begin(picker.value) }, "New conversation");
  const composer = h("form.composer", { onsubmit: send }, examples, h("div.row", null, input, submit));
  return [
    heading("Playground", "Messages go through the engine like a client's, as the caller (console).", picker, restart),
    h("div.columns.playground", null, h("section.panel.chat", null, stage, composer), panel("Send it as a client", snippets)),
  ];
}
