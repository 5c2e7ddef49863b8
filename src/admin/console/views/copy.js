// Buttons that copy a text.

import { h, icon } from "../lib/dom.js";
import { action } from "./actions.js";

const CONFIRMATION_MS = 1200;

/** Browsers offer `navigator.clipboard` only over HTTPS and on localhost. */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const supplyText = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supplyText);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", supplyText);
  if (!isCopied) throw new Error("This browser does not let the page copy. Select the text instead.");
}

export function copyButton(what, text) {
  const onclick = action(async () => {
    await copy(text);
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), CONFIRMATION_MS);
  });
  const label = `Copy ${what}`;
  const shape = icon("M9 9h11v11H9zM5 15H4V4h11v1");
  const button = h("button.quiet.copy", { type: "button", "aria-label": label, title: label, onclick }, shape);
  return button;
}

/** An id or an address, with a button that copies it. Gives nothing for an empty text. */
export function copyable(what, text) {
  return text && h("span.copyable", null, h("span.mono", null, text), copyButton(what, text));
}

/** A command or a piece of settings under its title. */
export function snippet(title, text) {
  const code = h("pre.code", { role: "group", "aria-label": title, tabindex: 0 }, text);
  return h("div.snippet", null, h("div.snippet-title", null, title, copyButton(title, text)), code);
}
