// The fields for an agent's addresses and their weights.

import { h } from "../../lib/dom.js";
import { share } from "../../lib/format.js";
import { textInput } from "../../views/form.js";
import { field } from "../../views/widgets.js";

const DEFAULT_WEIGHT = 1;

function weightInput(weight, attributes) {
  return h("input", { type: "number", min: 0, step: 1, value: weight, placeholder: DEFAULT_WEIGHT, ...attributes });
}

const weightIn = (input) => (input.value === "" ? undefined : input.valueAsNumber);

/** Addresses that can be added, changed and removed. Gives `{element, read()}`. */
export function addressFields(addresses) {
  const rows = h("div.addresses");
  const readers = new WeakMap();

  function addRow({ url, weight } = {}) {
    const urlField = textInput(url, { required: true, inputmode: "url", placeholder: "https://review.example.com" });
    const weightField = weightInput(weight);
    const onclick = () => {
      row.remove();
      add.focus();
    };
    const remove = h("button.quiet", { type: "button", "aria-label": "Remove this address", onclick }, "Remove");
    const row = h("div.address", null, field("URL", urlField), field("Weight", weightField), remove);
    readers.set(row, () => ({ url: urlField.value.trim(), weight: weightIn(weightField) }));
    rows.append(row);
    return urlField;
  }

  const add = h("button.small", { type: "button", onclick: () => addRow().focus() }, "Add an address");
  for (const address of addresses.length > 0 ? addresses : [{}]) addRow(address);
  return {
    element: h("div.address-fields", { role: "group", "aria-label": "Addresses" }, rows, add),
    read: () => [...rows.children].map((row) => readers.get(row)()),
  };
}

/** Only the weights, each beside the share of new conversations that it means. Gives `{element, read()}`. */
export function weightFields(addresses) {
  const rows = addresses.map(({ url, weight = DEFAULT_WEIGHT }) => ({
    url,
    input: weightInput(weight, { required: true, oninput: showShares }),
    percent: h("span.tally"),
  }));

  function showShares() {
    const total = rows.reduce((sum, { input }) => sum + (weightIn(input) ?? 0), 0);
    for (const { input, percent } of rows) percent.textContent = share(weightIn(input) ?? 0, total);
  }

  showShares();
  const line = ({ url, input, percent }) => h("div.weight", null, h("label", null, h("span.mono", null, url), input), percent);
  return {
    element: h("div.addresses", null, rows.map(line)),
    read: () => rows.map(({ url, input }) => ({ url, weight: weightIn(input) })),
  };
}
