// A field that searches as one types.

import { h } from "../lib/dom.js";
import { field } from "./widgets.js";

const TYPING_PAUSE_MS = 250;

/** `onSearch` gets the text after a pause in typing, or at once after Enter, unless `signal` has aborted. */
export function searchField(label, { value, placeholder, signal, onSearch }) {
  let timer;
  const searchNow = () => {
    clearTimeout(timer);
    if (!signal.aborted) onSearch(input.value.trim());
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(searchNow, TYPING_PAUSE_MS);
  };
  const onkeydown = ({ key }) => {
    if (key === "Enter") searchNow();
  };
  const input = h("input", { type: "search", value, placeholder, maxlength: 200, "data-shortcut": true, oninput, onkeydown });
  return field(label, input);
}
