// Callers' registered keys.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { replaceQuery } from "../lib/place.js";
import { actionButton } from "../views/actions.js";
import { openDialog } from "../views/dialogs.js";
import { liveTable } from "../views/live-list.js";
import { showOutcome } from "../views/outcome.js";
import { pagedList } from "../views/paged-list.js";
import { searchField } from "../views/search-field.js";
import { badge, chip, empty, heading, panel } from "../views/widgets.js";
import { createKey } from "./keys/create.js";

const PAGE_SIZE = 50;

function expiry(expires) {
  if (!expires) return "Never";
  return new Date(expires) > Date.now() ? dateTime(expires) : badge(`Expired ${dateTime(expires)}`, "bad");
}

function entitlements({ groups, scopes }) {
  const entries = [...groups.map((group) => `group:${group}`), ...scopes.map((scope) => `scope:${scope}`)];
  return entries.length > 0 ? h("div.chips", null, entries.map(chip)) : "–";
}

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

export default function keys({ query, signal, memory }) {
  let caller = query.get("caller") ?? "";

  function cells(key) {
    const revoke = () => revokeKey(key).finally(pages.refresh);
    return [
      h("strong", null, key.caller),
      h("span.mono", null, key.id),
      entitlements(key),
      dateTime(key.created),
      expiry(key.expires),
      actionButton("Revoke", revoke, { style: "small.danger", label: `Revoke key ${key.id}` }),
    ];
  }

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

  const list = liveTable({
    columns: ["Caller", "Id", "Groups and scopes", "Created", "Expires", "Action"],
    key: ({ id }) => id,
    cells,
    whenEmpty: empty("No keys found", "Keys in the settings file are not listed here."),
  });
  const pages = pagedList({ list, fetchPage, signal, memory });
  const createButton = actionButton("Create a key", () => createKey().finally(pages.refresh), { style: "primary" });
  return [
    heading("Keys", "To rotate a key, create a new one for the same caller, and then revoke the old.", createButton),
    h("div.filters", null, searchField("Caller", { value: caller, placeholder: "A caller's whole name", signal, onSearch })),
    panel("Registered keys", h("div.keys", null, pages.element), list.news),
  ];
}
