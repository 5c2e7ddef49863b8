// What an agent speaks beside what its clients get, and its skills.

import { h, icon } from "../../lib/dom.js";
import { exact, shortened } from "../../lib/format.js";
import { folded } from "../../views/folded.js";
import { chip, facts } from "../../views/widgets.js";

const BINDING_NAMES = new Map([
  ["JSONRPC", "JSON-RPC"],
  ["GRPC", "gRPC"],
]);

/** A card is the agent's own writing, and may be of any size. */
const SKILLS_SHOWN = 60;
const CHIPS_SHOWN = 30;

function chips(values) {
  const distinct = [...new Set(values.filter(Boolean))];
  return distinct.length > 0 && h("div.chips", null, distinct.slice(0, CHIPS_SHOWN).map(chip));
}

function side(title, card, lastFact) {
  const interfaces = card.supportedInterfaces ?? [];
  const bindings = interfaces.map(({ protocolBinding }) => BINDING_NAMES.get(protocolBinding) ?? protocolBinding);
  const { streaming, pushNotifications } = card.capabilities ?? {};
  const pairs = [
    ["Bindings", chips(bindings)],
    ["Versions", chips(interfaces.map(({ protocolVersion }) => protocolVersion))],
    ["Features", chips([streaming && "Streaming", pushNotifications && "Webhooks"])],
    ["Security", chips(Object.keys(card.securitySchemes ?? {}))],
    lastFact,
  ];
  return h("div.side", null, h("h3", null, title), facts(pairs));
}

function skillItem({ name = "", description = "", tags = [] }) {
  const words = folded(description, { characters: 300, lines: 4, render: (text) => h("p.muted", null, text) });
  return h("li", null, h("strong", null, shortened(name)), words, chips(tags));
}

function skillList(skills = []) {
  const more = skills.length - SKILLS_SHOWN;
  const items = skills.slice(0, SKILLS_SHOWN).map(skillItem);
  return items.length > 0 && h("ul.skills", { "aria-label": "Skills" }, items, more > 0 && h("li.muted", null, `${exact(more)} more skills`));
}

export function cardSummary({ replicas = [], ownCard, card, url }) {
  if (!card) return h("p.padded.muted", null, "The gateway has not been able to read this agent's card yet.");
  const routes = replicas.map(({ speaks, endpoint }) => h("div", null, speaks ?? endpoint));
  const sides = h(
    "div.sides",
    null,
    side("The agent speaks", ownCard, ["Called", routes.length > 0 ? routes : "In this process"]),
    icon("M4 12h16m-6-6 6 6-6 6"),
    side("Clients get", card, ["Address", h("span.mono", null, url)]),
  );
  const description = card.description && h("div.description", null, folded(card.description, { characters: 600, lines: 6 }));
  return [description, sides, skillList(card.skills)];
}
