// The links to the pages, their keys, and who has signed in.

import { fill, h, icon } from "../lib/dom.js";
import { hasToken, highestRole, mayForAll, operatorName, signOut } from "../lib/session.js";

const navigation = document.querySelector(".sidebar nav");
const account = document.querySelector("#operator");

function link({ path, title, shape, key }, isCurrent) {
  const attributes = { href: `#/${path}`, "aria-keyshortcuts": key, "aria-current": isCurrent && "page" };
  return h("a", attributes, icon(shape), title, h("kbd", { "aria-hidden": "true" }, key));
}

function signedIn() {
  const role = highestRole();
  const name = h("strong", { title: operatorName() }, operatorName());
  return [
    h("p", null, name, h("small", null, mayForAll(role) ? role : `${role} of some agents`)),
    h("button.quiet", { type: "button", onclick: signOut }, icon("M10 4H5v16h5M10 12h11m-4-4 4 4-4 4"), "Sign out"),
  ];
}

export function showSidebar(sections, current) {
  fill(navigation, sections.map((section) => link(section, section === current)));
  fill(account, hasToken() && signedIn());
}

export function clearSidebar() {
  fill(navigation);
  fill(account);
}

/** A digit opens its page, and `/` moves to the page's field that has `data-shortcut`. */
export function followShortcut(event) {
  const isTyping = event.target.closest("input, textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const field = event.key === "/" && document.querySelector("main [data-shortcut]");
  if (field) {
    event.preventDefault();
    field.focus();
  }
  [...navigation.children].find((entry) => entry.ariaKeyShortcuts === event.key)?.click();
}
