// The place that the URL's fragment names, and what Back needs in order to return to it as it was left.

import { controlName, focusControl, search } from "./dom.js";

/** Older entries of the history open afresh. */
const REMEMBERED_ENTRIES = 30;

/** By the key that is in each history entry's state: `{memory, scrollY, focused}`. */
const entries = new Map();

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The parts of `#/section/id?query`. */
export function currentPlace() {
  const [, section, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/);
  return { section, id: decoded(id), query: new URLSearchParams(query) };
}

/** The token of a sign-in link, which leaves the address bar and the history at once. */
export function takeLinkedToken() {
  const [, token] = location.hash.match(/^#token=(.+)$/) ?? [];
  if (!token) return null;
  history.replaceState(null, "", sessionStorage.placeBeforeLogin || "#/");
  sessionStorage.removeItem("placeBeforeLogin");
  return decoded(token);
}

/** The company's login leaves the console, and comes back with a sign-in link. */
export function rememberPlaceForLogin() {
  sessionStorage.placeBeforeLogin = location.hash;
}

/** Makes the URL follow a page's filter. The page is not opened again, so the keyboard stays where it is. */
export function replaceQuery(parameters) {
  const [path] = location.hash.split("?");
  history.replaceState(history.state, "", `${path || "#/"}${search(parameters)}`);
}

export function setTitle(title) {
  document.title = `${title} · a2a-gateway`;
}

/** What the pages have loaded was for one operator's roles. */
export function forgetPlaces() {
  entries.clear();
}

function currentEntry() {
  if (!history.state?.key) history.replaceState({ key: Math.random() }, "");
  const { key } = history.state;
  const entry = entries.get(key) ?? { memory: {}, scrollY: 0, focused: null };
  entries.delete(key);
  entries.set(key, entry);
  if (entries.size > REMEMBERED_ENTRIES) entries.delete(entries.keys().next().value);
  return entry;
}

/** A page grows as its answers arrive. This follows it until the position is reached, or the person moves. */
function restorePosition(main, { scrollY: top, focused }, signal) {
  const restore = () => {
    scrollTo(0, top);
    if (focused) focusControl(main, focused);
    if (scrollY >= top - 1) observer.disconnect();
  };
  const observer = new ResizeObserver(restore);
  observer.observe(main);
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(type, () => observer.disconnect(), { once: true, passive: true, signal });
  }
  signal.addEventListener("abort", () => observer.disconnect());
  restore();
}

/**
 * Shows the elements that `render(memory)` gives, until `signal` aborts. `memory` is an object in which the page
 * keeps what it has loaded. It gets the same object when Back or Forward returns to this entry of the history.
 */
export function showPlace(main, signal, render) {
  const entry = currentEntry();
  signal.addEventListener("abort", () => {
    const focused = main.querySelector("a:focus");
    Object.assign(entry, { scrollY, focused: focused && controlName(focused) });
  });
  main.replaceChildren(...render(entry.memory).filter(Boolean));
  restorePosition(main, entry, signal);
}
