// Elements are built, never parsed, so that a string can only ever be text.

const isShown = (value) => value !== null && value !== undefined && value !== false;
const nodes = (children) => children.flat(Infinity).filter(isShown);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of nodes(children)) element.append(child);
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

/** Replaces an element's content if that changes it, and keeps the keyboard's place in it. */
export function fill(element, ...children) {
  const next = build(element.cloneNode(), null, children);
  if (next.isEqualNode(element)) return;
  const stops = () => [...element.querySelectorAll("a, button")];
  const focused = stops().find((stop) => stop === document.activeElement);
  element.replaceChildren(...next.childNodes);
  const name = (stop) => stop.href ?? stop.ariaLabel ?? stop.textContent;
  if (focused) stops().find((stop) => name(stop) === name(focused))?.focus({ preventScroll: true });
}

/** A query string of the parameters that have a value, with its `?`. */
export function search(parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return query && `?${query}`;
}
