// Callers' registered keys.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { replaceQuery } from "../lib/place.js";
import { actionButton } from "../views/actions.js";
import { openDialog } from "../views/dialogs.js";
import { liveList } from "../views/live-list.js";
import { showOutcome } from "../views/outcome.js";
import { pagedList } from "../views/paged-list.js";
import { searchField } from "../views/search-field.js";
import { badge, chip, empty, heading, panel } from "../views/widgets.js";
import { createKey } from "./keys/create.js";

const PAGE_SIZE = 50;

async function revokeKey({ id, caller }) {
  const consequence = `Requests with the key ${id} are refused from now on. Its open streams go on, and the caller's tasks stay.`;
  const revoked = await openDialog({
    title: `Revoke this key of ${caller}?`,
    content: h("p.muted", null, consequence),
    verb: "Revoke",
    submit: () => call(`keys/${id}`, { method: "DELETE" }),
    isDangerous: true,
  });
  if (revoked) showOutcome("good", `Revoked the key ${id} of ${caller}.`);
}

function keyRow(key, onChange) {
  const { id, caller, groups, scopes, created, expires } = key;
  const hasExpired = Boolean(expires) && new Date(expires) <= Date.now();
  const entitlements = [...groups.map((group) => `group:${group}`), ...scopes.map((scope) => `scope:${scope}`)];
  const expiry = expires ? `${hasExpired ? "Expired" : "Expires"} ${dateTime(expires)}` : "Never expires";
  const title = h("div.row.wrap", null, h("h3", null, caller), hasExpired && badge("Expired", "bad"), entitlements.map(chip));
  const details = h("small", null, h("span.mono", null, id), ` · Created ${dateTime(created)} · ${expiry}`);
  const revoke = () => revokeKey(key).finally(onChange);
  const button = actionButton("Revoke", revoke, { style: "small.danger", label: `Revoke key ${id}` });
  return h("article.key-row", { "aria-label": `Key of ${caller}` }, h("div", null, title, details), button);
}

export default function keys({ query, signal, memory }) {
  let caller = query.get("caller") ?? "";

  async function fetchPage(pageToken, requestSignal) {
    const parameters = { caller, pageSize: PAGE_SIZE, pageToken };
    const { keys: items, nextPageToken } = await call("keys", { query: parameters, signal: requestSignal });
    return { items, nextPageToken };
  }

  function onSearch(text) {
    caller = text;
    replaceQuery({ caller });
    pages.showFirstPage();
  }

  const list = liveList({
    key: ({ id }) => id,
    row: (key) => keyRow(key, () => pages.refresh()),
    whenEmpty: empty("No keys found", "Keys in the settings file are not listed here."),
  });
  const pages = pagedList({ list, fetchPage, signal, memory });
  const createButton = actionButton("Create a key", () => createKey(signal).finally(pages.refresh), { style: "primary" });
  return [
    heading("Keys", "To rotate a key, create a new one for the same caller, and then revoke the old.", createButton),
    h("div.filters", null, searchField("Caller", { value: caller, placeholder: "A caller's whole name", signal, onSearch })),
    panel("Registered keys", pages.element, list.news),
  ];
}
