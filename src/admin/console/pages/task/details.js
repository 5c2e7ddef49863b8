// What every role may see of a task: its ids on both sides, its times and its webhooks.

import { h, search } from "../../lib/dom.js";
import { callerName, dateTime, duration, shortened, stateOf } from "../../lib/format.js";
import { copyButton } from "../../views/copy.js";
import { agentLink, badge, facts, taskLink } from "../../views/widgets.js";

const OUTCOMES = { delivered: ["Delivered", "good"], failed: ["Will retry", "warn"], given_up: ["Given up", "bad"] };
const SHOWN_ATTEMPTS = 10;

const searchLink = (filter, text) => h("a", { href: `#/tasks${search(filter)}` }, text);
const time = (moment) => h("time", { datetime: moment }, dateTime(moment));

/** `show` gives the element for the id's text. */
function id(what, value, show = (text) => text) {
  return value && h("div.copyable", null, h("span.mono", null, show(shortened(value))), copyButton(what, value));
}

export function detailsOf(task) {
  const { agent, caller, user, contextId, parent, created, updated, messageIds = [], atAgent } = task;
  const seconds = Math.max(0, new Date(updated) - new Date(created)) / 1000;
  return facts([
    ["Agent", agentLink(agent)],
    ["Caller", caller ? searchLink({ caller }, caller) : callerName(caller)],
    ["On behalf of", user && user !== caller && searchLink({ user }, user)],
    ["Started", time(created)],
    stateOf(task.state).isFinal ? ["Ended", [time(updated), `, after ${duration(seconds)}`]] : ["Last changed", time(updated)],
    ["Delegated by", parent && taskLink(parent, parent)],
    ["Context", id("the context id", contextId, (text) => searchLink({ agent, caller, contextId }, text))],
    ["Messages", messageIds.length > 0 && messageIds.map((messageId) => id("the message id", messageId))],
    ["The agent's task", id("the agent's task id", atAgent.taskId)],
    ["The agent's context", id("the agent's context id", atAgent.contextId)],
    ["The agent's address", id("the agent's address", atAgent.endpoint)],
  ]);
}

function attemptEntry({ time: moment, position, outcome, reason }) {
  const summary = h("div.row.wrap", null, badge(...OUTCOMES[outcome]), h("small", null, `${dateTime(moment)} · event ${position}`));
  return h("li", null, summary, reason);
}

export function webhookEntry({ id: webhookId, receiver, attempts }) {
  const latest = attempts.slice(-SHOWN_ATTEMPTS).reverse().map(attemptEntry);
  const list = latest.length ? h("ul", null, latest) : h("p.muted", null, "No recent attempt on this node.");
  return h("div.webhook", null, h("strong.mono", null, receiver), h("small", null, shortened(webhookId)), list);
}
