// One agent: its health, its replicas, its card, how to connect to it, and what an operator can change.

import { agentPath, call, nullIfMissing } from "../lib/api.js";
import { fill, h, search } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { newId } from "../lib/ids.js";
import { setTitle } from "../lib/place.js";
import { restartablePoll } from "../lib/restartable-poll.js";
import { may } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { empty, heading, panel } from "../views/widgets.js";
import { cardSummary } from "./agent/card.js";
import { editAgent, pauseAgent, removeAgent, resumeAgent, setWeights } from "./agent/changes.js";
import { waysToConnect } from "./agent/connect.js";
import { replicaComparison } from "./agent/replicas.js";
import { addressesOf } from "./agent/settings.js";
import { problemNotice, statusBadges } from "./agent/status.js";

const POLL_SECONDS = 2;

function nothingToShow(title, reason) {
  return h("div.panel", null, empty(title, `${reason} `, h("a", { href: "#/agents" }, "See all agents")));
}

function notices(agent) {
  const { name, source, paused, queuedMessages } = agent;
  const queue = `This node has ${plural(queuedMessages ?? 0, "queued message")} for it.`;
  const fromFile = "This agent is defined by the gateway's settings file or command line, so it can be edited, paused or removed only there.";
  return [
    problemNotice(agent),
    paused && h("p.notice.warn", null, `Paused: no new message goes to it. ${queue}`),
    !paused && queuedMessages > 0 && h("p.notice.plain", null, queue),
    source === "file" && may("operator", name) && h("p.muted", null, fromFile),
  ];
}

export default function agentPage({ id: name, signal }) {
  setTitle(`${name} · Agents`);
  if (!may("viewer", name)) return [heading(name), nothingToShow("Not for your role", "Your role is for other agents.")];

  const messageId = newId();
  const [status, actions, weightsAction] = [h("div"), h("div.row.wrap"), h("div")];
  const [noticeList, replicas, card, connect] = [h("div.stack.agent-notices"), h("div"), h("div"), h("div")];
  const replicasPanel = panel("Replicas", replicas, weightsAction);
  const connectPanel = panel("Connect", connect);
  const details = h("div.stack", { hidden: true }, noticeList, replicasPanel, panel("Card", card), connectPanel);
  const missing = nothingToShow("No such agent", "It may have been removed.");
  missing.hidden = true;

  /** The latest answer. Buttons outlast a poll, so they read it when they are pressed. */
  let agent = null;

  function changeButton(text, change, style) {
    const work = () => change(agent, signal).finally(refresh);
    return actionButton(text, work, { style });
  }

  const link = (text, page) => h("a.button", { href: `#/${page}${search({ agent: name })}` }, text);
  const isEditable = () => agent.source === "registry" && may("operator", name);

  function headingActions() {
    return [
      link("Tasks", "tasks"),
      link("Dead letters", "dead-letters"),
      may("operator", name) && !agent.disabled && link("Try it", "playground"),
      isEditable() && !agent.disabled && pauseButton,
      isEditable() && [editButton, removeButton],
    ];
  }

  function show() {
    missing.hidden = Boolean(agent);
    details.hidden = !agent;
    pauseButton.textContent = agent?.paused ? "Resume" : "Pause";
    fill(status, agent && statusBadges(agent));
    fill(actions, agent && headingActions());
    if (!agent) return;
    replicasPanel.hidden = agent.addresses.length === 0;
    connectPanel.hidden = Boolean(agent.disabled);
    fill(noticeList, notices(agent));
    fill(weightsAction, isEditable() && addressesOf(agent.settings).length > 1 && weightsButton);
    fill(replicas, replicaComparison(agent));
    fill(card, cardSummary(agent));
    fill(connect, !agent.disabled && waysToConnect(agent, messageId));
  }

  const refresh = restartablePoll(signal, POLL_SECONDS, async (requestSignal) => {
    agent = await call(agentPath(name), { signal: requestSignal }).catch(nullIfMissing);
    show();
  });

  // Both directions ask first, since a poll can turn the one into the other just before a click.
  const pauseButton = changeButton("Pause", (shown) => (shown.paused ? resumeAgent(shown) : pauseAgent(shown)));
  const editButton = changeButton("Edit", editAgent);
  const removeButton = changeButton("Remove", removeAgent, "danger");
  const weightsButton = changeButton("Set weights", setWeights, "small");

  refresh();
  const title = h("div.row.wrap", null, h("h1", null, name), status);
  return [h("header.heading", null, title, actions), missing, details];
}
