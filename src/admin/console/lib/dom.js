// Elements are built, never parsed, so that a string can only ever be text.

const isShown = (value) => value !== null && value !== undefined && value !== false;
const shownNodes = (children) => children.flat(Infinity).filter(isShown);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of shownNodes(children)) element.append(child);
  return element;
}

/** An element, as in `h("p.muted", {title}, "text", children)`. Functions among the attributes are handlers. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function icon(shape) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: shape }));
}

/** What identifies a link or a button among its neighbours, also after it has been built anew. */
export const controlName = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;

export function focusControl(container, name) {
  const controls = [...container.querySelectorAll("a, button, summary")];
  controls.find((control) => controlName(control) === name)?.focus({ preventScroll: true });
}

/** Replaces an element's content, and keeps the keyboard's place in it. */
export function replaceContent(element, ...children) {
  const focused = element.querySelector(":focus");
  element.replaceChildren();
  build(element, null, children);
  if (focused) focusControl(element, controlName(focused));
}

/** Makes `nodes` an element's children. Those that are in order already are not moved, so they keep the focus. */
export function arrange(element, ...children) {
  const nodes = new Set(shownNodes(children));
  for (const child of [...element.childNodes]) {
    if (!nodes.has(child)) child.remove();
  }
  let expected = element.firstChild;
  for (const node of nodes) {
    if (node === expected) expected = node.nextSibling;
    else element.insertBefore(node, expected);
  }
}

const lastFilled = new WeakMap();

/**
 * Like `replaceContent`, but does nothing if the content looks as it did the last time. So a poll leaves selected
 * text and opened folds alone. The earlier elements then stay with their handlers, which must not hold stale data.
 */
export function fill(element, ...children) {
  const markup = JSON.stringify(shownNodes(children).map((node) => node.outerHTML ?? node.textContent ?? node));
  const last = lastFilled.get(element);
  if (last?.markup === markup && last.firstChild === element.firstChild) return;
  replaceContent(element, children);
  lastFilled.set(element, { markup, firstChild: element.firstChild });
}

/** A query string of the parameters that have a value, with its `?`. */
export function search(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  const query = String(new URLSearchParams(given));
  return query && `?${query}`;
}
