// The fields of the forms in dialogs.

import { h } from "../lib/dom.js";

let hintsMade = 0;

/** A control under its label, with a line of help that screen readers read as its description. */
export function hintedField(label, control, hint) {
  const id = `hint-${(hintsMade += 1)}`;
  control.setAttribute("aria-describedby", id);
  return h("div.field", null, h("label.field", null, h("span", null, label), control), h("small", { id }, hint));
}

export function textInput(value, attributes) {
  return h("input", { value, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

export function codeArea(text, attributes) {
  const area = h("textarea.mono", { rows: 3, autocapitalize: "off", spellcheck: "false", ...attributes });
  area.value = text;
  return area;
}

/** The entries of a text in which `separator` stands between them. */
export function entriesOf(text, separator = ",") {
  return text
    .split(separator)
    .map((entry) => entry.trim())
    .filter(Boolean);
}
