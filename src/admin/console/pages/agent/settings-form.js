// The fields in which an agent's settings are written.

import { h } from "../../lib/dom.js";
import { codeArea, entriesOf, hintedField, textInput } from "../../views/form.js";
import { addressFields } from "./address-fields.js";
import { SECRET, addressesOf, urlSetting } from "./settings.js";

function headerLines(headers) {
  return Object.entries(headers)
    .map(([name, value]) => `${name}: ${value}`)
    .join("\n");
}

function readHeaders(text) {
  const pairs = entriesOf(text, "\n").map((line, index) => {
    const [, name, value] = line.match(/^([^:\s]+)\s*:\s*(.*)$/) ?? [];
    // The line is not quoted, since it may hold a secret.
    if (!name) throw new Error(`Headers: line ${index + 1} must have the form "Name: value".`);
    return [name, value];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

function readTable(text) {
  let table;
  try {
    table = JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`Other settings: this is not JSON. ${error.message}`);
  }
  if (table?.constructor !== Object) throw new Error('Other settings: this must be an object, such as {"concurrency": 4}.');
  return table;
}

/** An empty list admits nobody and no list admits everyone, so an empty field keeps whichever of them it stood for. */
function readAllow(text, before) {
  const entries = entriesOf(text, "\n");
  return entries.length > 0 || before?.length === 0 ? entries : undefined;
}

/** Gives `{fields, read()}`. What `read` gives has the `version` and `paused` of `settings`. */
export function settingsForm(settings) {
  const { version, paused, url, timeout, allow, headers = {}, ...others } = settings;
  const addresses = addressFields(addressesOf({ url }));
  const timeoutInput = textInput(timeout, { placeholder: "24h" });
  const allowArea = codeArea((allow ?? []).join("\n"), { rows: 2, placeholder: "group:finance" });
  const headersArea = codeArea(headerLines(headers ?? {}), { rows: 2, placeholder: "Authorization: Bearer …" });
  const othersText = Object.keys(others).length > 0 ? JSON.stringify(others, null, 2) : "";
  const othersArea = codeArea(othersText, { placeholder: '{"concurrency": 4}' });

  function read() {
    const fromFields = {
      url: urlSetting(addresses.read()),
      timeout: timeoutInput.value.trim() || undefined,
      allow: readAllow(allowArea.value, allow),
      headers: readHeaders(headersArea.value),
    };
    const fromTable = readTable(othersArea.value);
    const repeated = Object.keys(fromFields).find((key) => key in fromTable);
    if (repeated) throw new Error(`Other settings: "${repeated}" has a field of its own above.`);
    return { paused, ...fromTable, ...fromFields, version };
  }

  const whenEmpty = allow?.length === 0 ? "For this agent, empty means nobody. Write * for every caller." : "Empty means every caller.";
  const allowField = hintedField("Who may use it", allowArea, `One on each line: a caller, prefix*, group:NAME or scope:NAME. ${whenEmpty}`);
  const timeoutField = hintedField("Time-out", timeoutInput, "How long one turn may take, such as 30m.");
  const fields = [
    addresses.element,
    h("div.field-pair", null, allowField, timeoutField),
    hintedField("Headers", headersArea, `Sent to the agent, and never shown again. Leave ${SECRET} in place to keep a stored value.`),
    hintedField("Other settings", othersArea, "Any other keys of an agent in the settings file, as JSON."),
  ];
  return { fields, read };
}
