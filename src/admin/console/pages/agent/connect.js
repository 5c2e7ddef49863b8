// How a client reaches an agent over A2A, MCP and OpenAI's chat API.

import { commands, credentials, curl, examplesOf } from "../../lib/commands.js";
import { h } from "../../lib/dom.js";
import { copyable, snippet } from "../../views/copy.js";
import { facts } from "../../views/widgets.js";

/** The gateway's own MCP tools. An agent of such a name is the tool `agent.NAME`. */
const RESERVED_TOOLS = ["get_task", "cancel_task", "find_agents"];

const LONGEST_EXAMPLE = 200;

function exampleText(card) {
  return examplesOf(card).find((example) => example.length <= LONGEST_EXAMPLE) ?? "Hello";
}

function way(title, addresses, ...snippets) {
  const pairs = addresses.map(([name, value]) => [name, copyable(`${title} ${name}`, value)]);
  return h("section.way", { "aria-label": title }, h("h3", null, title), facts(pairs), snippets);
}

function overA2a({ url }, card, text, messageId) {
  const message = { messageId, role: "ROLE_USER", parts: [{ text }] };
  const snippets = commands(card, message).map((command) => snippet(command.title, command.text));
  const advice = snippets.length > 0 && h("small", null, "The agent runs a messageId once, so change it for a second run.");
  return way("A2A", [["URL", url], ["Card", `${url}/.well-known/agent-card.json`]], snippets, advice);
}

function overMcp({ name, url }, card, text) {
  const endpoint = `${url}/mcp`;
  const tool = RESERVED_TOOLS.includes(name) ? `agent.${name}` : name;
  const takesToken = credentials(card).some((argument) => argument.includes("Bearer"));
  const server = { type: "http", url: endpoint, headers: takesToken ? { Authorization: "Bearer KEY" } : undefined };
  const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: tool, arguments: { message: text } } };
  return way(
    "MCP",
    [["URL", endpoint], ["Tool", tool]],
    snippet("An MCP client's settings", JSON.stringify({ mcpServers: { [name]: server } }, null, 2)),
    snippet("curl · MCP", curl(card, endpoint, "Accept: application/json, text/event-stream", request)),
  );
}

function overChat({ name, url }, card, text) {
  const baseUrl = `${url.slice(0, url.lastIndexOf("/"))}/v1`;
  const request = { model: name, messages: [{ role: "user", content: text }] };
  return way(
    "Chat",
    [["Base URL", baseUrl], ["Model", name]],
    snippet("curl · chat", curl(card, `${baseUrl}/chat/completions`, null, request)),
    h("small", null, "Any client of OpenAI's chat API can use these, with a caller's key as its API key."),
  );
}

/** `messageId` goes in the A2A commands. Those need the agent's card, and are left out until there is one. */
export function waysToConnect(agent, messageId) {
  const card = agent.card ?? {};
  const text = exampleText(card);
  return [
    credentials(card).length > 0 && h("p.footnote", null, "Callers must authenticate. Where a command has $A2A_TOKEN, set that to a caller's key or token."),
    h("div.ways", null, overA2a(agent, card, text, messageId), overMcp(agent, card, text), overChat(agent, card, text)),
  ];
}
