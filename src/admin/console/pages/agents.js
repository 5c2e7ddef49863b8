// Each agent: its health and skills, and what it speaks beside what its clients get.

import { call, poll } from "../lib/api.js";
import { fill, h, icon, search } from "../lib/dom.js";
import { chip, facts, heading, healthBadge } from "../views/widgets.js";

const BINDINGS = new Map([["JSONRPC", "JSON-RPC"], ["GRPC", "gRPC"]]);

function side(title, card, address) {
  const interfaces = card.supportedInterfaces ?? [];
  const distinct = (values) => [...new Set(values.filter(Boolean))];
  const chips = (values) => values.length > 0 && h("div.chips", null, values.map(chip));
  const { streaming, pushNotifications } = card.capabilities ?? {};
  return h(
    "div.side",
    null,
    h("h3", null, title),
    facts([
      ["Bindings", chips(distinct(interfaces.map(({ protocolBinding: name }) => BINDINGS.get(name) ?? name)))],
      ["Versions", chips(distinct(interfaces.map((offer) => offer.protocolVersion)))],
      ["Features", chips(distinct([streaming && "Streaming", pushNotifications && "Webhooks"]))],
      ["Security", chips(Object.keys(card.securitySchemes ?? {}))],
      address,
    ]),
  );
}

function skill({ name, description, tags = [] }) {
  return h("li", null, h("strong", null, name), h("p.muted", null, description), h("div.chips", null, tags.map(chip)));
}

function replica({ endpoint, speaks, problem }) {
  return h("div", null, speaks ?? endpoint, problem && h("p.notice.warn", null, problem));
}

function details({ replicas, ownCard, card }) {
  // A lone replica's problem is the agent's, and is shown as that.
  const route = replicas.length > 1 ? replicas.map(replica) : (replicas[0]?.speaks ?? "In this process");
  const interfaces = card.supportedInterfaces ?? [];
  const url = (interfaces.find(({ protocolBinding }) => protocolBinding !== "GRPC") ?? interfaces[0])?.url;
  return [
    h(
      "div.sides",
      null,
      side("The agent speaks", ownCard, ["Called", route]),
      icon("M4 12h16m-6-6 6 6-6 6"),
      side("Clients get", card, ["Address", h("span.mono", null, url)]),
    ),
    h("ul.skills", { "aria-label": "Skills" }, (card.skills ?? []).map(skill)),
  ];
}

function agentPanel(agent) {
  const { name, health, problem, card } = agent;
  const link = (selector, page, text) => h(selector, { href: `#/${page}${search({ agent: name })}` }, text);
  return h(
    "section.panel.agent",
    { "aria-label": name },
    h(
      "header",
      null,
      h("div", null, h("div.row", null, h("h2", null, name), healthBadge(health)), h("p.muted", null, card?.description)),
      h("div.row", null, link("a.button", "tasks", "Tasks"), link("a.button", "playground", "Try it")),
    ),
    problem && h("p.notice.bad", null, problem),
    card && details(agent),
  );
}

export default function agents({ signal }) {
  const list = h("div.stack");
  poll(signal, 3, async () => fill(list, (await call("agents", { signal })).agents.map(agentPanel)));
  return [heading("Agents", "Whatever an agent speaks, its clients choose their own binding and version."), list];
}
