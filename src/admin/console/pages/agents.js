// All agents by name, with their health.

import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { exact, plural } from "../lib/format.js";
import { replaceQuery } from "../lib/place.js";
import { poll } from "../lib/poll.js";
import { mayForAll, mayForSome } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { liveList } from "../views/live-list.js";
import { pagedList } from "../views/paged-list.js";
import { searchField } from "../views/search-field.js";
import { agentLink, empty, heading, panel } from "../views/widgets.js";
import { registerAgent } from "./agent/changes.js";
import { problemNotice, statusBadges } from "./agent/status.js";

const PAGE_SIZE = 50;
const UNHEALTHY_POLL_SECONDS = 5;
const UNHEALTHY_NAMES_SHOWN = 20;

function summary({ source, addresses, queuedMessages }) {
  const inUse = addresses.filter(({ former }) => !former);
  const openTasks = addresses.reduce((sum, address) => sum + address.openTasks, 0);
  const facts = [
    source === "file" ? "From the settings file" : "Registered",
    inUse.length === 1 && inUse[0].url,
    inUse.length > 1 && `${inUse.length} addresses`,
    openTasks > 0 && plural(openTasks, "open task"),
    queuedMessages > 0 && plural(queuedMessages, "queued message"),
  ];
  return facts.filter(Boolean).join(" · ");
}

function agentRow(agent) {
  const title = h("header", null, h("h3", null, agentLink(agent.name)), statusBadges(agent));
  return h("article.agent-row", { "aria-label": agent.name }, title, h("small", null, summary(agent)), problemNotice(agent));
}

/** Where there are several pages, the agents that need attention may be on any of them. */
function unhealthyAgents(signal) {
  const notice = h("p.notice.warn.unhealthy-agents", { hidden: true });
  poll(signal, UNHEALTHY_POLL_SECONDS, async () => {
    const { unhealthyAgents: names } = await call("traffic", { query: { seconds: 60 }, signal });
    const links = names.slice(0, UNHEALTHY_NAMES_SHOWN).map(agentLink);
    const more = names.length - links.length;
    fill(notice, "Recent calls have failed at:", links, more > 0 && `and ${exact(more)} more`);
    notice.hidden = names.length === 0;
  });
  return notice;
}

export default function agents({ query, signal, memory }) {
  let words = query.get("q") ?? "";
  const total = h("small", { role: "status" });
  const attention = h("div.attention");
  const list = liveList({
    key: ({ name }) => name,
    row: agentRow,
    whenEmpty: empty("No agents found", "A search matches the beginnings of words in names, descriptions and skills."),
  });

  async function fetchPage(pageToken, requestSignal) {
    const parameters = { q: words, cards: false, pageSize: PAGE_SIZE, pageToken };
    const { agents: items, nextPageToken, totalSize } = await call("agents", { query: parameters, signal: requestSignal });
    return { items, nextPageToken, totalSize };
  }

  function onShown({ totalSize }) {
    total.textContent = plural(totalSize, "agent");
    const hasSeveralPages = totalSize > PAGE_SIZE;
    if (hasSeveralPages && !attention.firstChild && mayForAll("viewer")) attention.append(unhealthyAgents(signal));
  }

  function onSearch(text) {
    words = text;
    replaceQuery({ q: words });
    pages.showFirstPage();
  }

  const pages = pagedList({ list, fetchPage, onShown, signal, memory });
  const register = mayForSome("operator") && actionButton("Register an agent", registerAgent, { style: "primary" });
  return [
    heading("Agents", "Whatever an agent speaks, its clients choose their own binding and version.", register),
    h("div.filters", null, searchField("Search", { value: words, placeholder: "A name, a skill or a tag", signal, onSearch })),
    attention,
    panel("All agents", pages.element, h("div.row", null, list.news, total)),
  ];
}
