// Markdown as elements. The gateway parses it into tokens, and only the tags below are ever built from those.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";

/** Beyond this, the text would become unreadably narrow. */
const DEEPEST_NESTING = 16;

const LINK_PROTOCOLS = ["http:", "https:", "mailto:"];
const SHOWN_PATH_LENGTH = 60;

const PLAIN_TAGS = ["p", "blockquote", "code", "ul", "li", "tr", "td", "em", "strong", "del", "br", "hr"];

/** A text without any of these reads the same as Markdown, so the gateway need not be asked. */
export const mayBeMarkdown = (text) => /[*_`[|~]|<\w+:|^[ \t]*([#>+=-]|\d+[.)]\s)/m.test(text);

/** A URL that is safe to link to, or null. */
function linkTarget(written) {
  if (!URL.canParse(written)) return null;
  const url = new URL(written);
  // A user name can pose as the host, and a link to the console itself could sign its reader in as someone else.
  const misleads = url.username || url.password || url.origin === location.origin;
  return LINK_PROTOCOLS.includes(url.protocol) && !misleads ? url : null;
}

/** The host is always whole, and in the ASCII form that no other alphabet's letters can imitate. */
function destination(url) {
  const origin = url.host ? url.origin : "";
  const path = url.href.slice(origin.length).replace(/^\/$/, "");
  return origin + (path.length > SHOWN_PATH_LENGTH ? `${path.slice(0, SHOWN_PATH_LENGTH)}…` : path);
}

const aside = (text) => h("bdi.destination", { dir: "ltr" }, ` (${text})`);

function link({ url: written }, children) {
  const url = linkTarget(written);
  const words = h("bdi", null, children);
  if (!url) return h("span", null, words, aside(`not linked: ${written.slice(0, SHOWN_PATH_LENGTH)}`));
  const showsItself = words.textContent === destination(url);
  return h("a", { href: url.href, target: "_blank", rel: "noopener noreferrer" }, words, !showsItself && aside(destination(url)));
}

function image({ url }, children) {
  return h("span", null, h("bdi", null, children), aside(`image not loaded: ${url.slice(0, SHOWN_PATH_LENGTH)}`));
}

function table(_token, [head, ...rows]) {
  return h("div.scroll", { tabindex: 0 }, h("table", null, head, h("tbody", null, rows)));
}

function tableHead(_token, cells) {
  const headerCell = (cell) => (cell.textContent ? h("th", { scope: "col" }, [...cell.childNodes]) : cell);
  return h("thead", null, h("tr", null, cells.map(headerCell)));
}

/** An agent's headings are not the page's, so they stay out of its outline. */
const heading = ({ open: tag }, children) => h(`p.title.${tag}`, null, children);

const BUILDERS = new Map([
  ...PLAIN_TAGS.map((tag) => [tag, (_token, children) => h(tag, null, children)]),
  ...["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, heading]),
  ["ol", ({ start }, children) => h("ol", { start }, children)],
  ["pre", (_token, children) => h("pre.code", null, children)],
  ["a", link],
  ["img", image],
  ["table", table],
  ["thead", tableHead],
]);

function build(tokens) {
  const root = { children: [] };
  const openTags = [root];
  for (const token of tokens) {
    if (typeof token === "string") {
      openTags.at(-1).children.push(token);
    } else if (token.open) {
      const builder = openTags.length <= DEEPEST_NESTING && BUILDERS.get(token.open);
      // The content of a tag that is not built goes straight into the tag around it.
      openTags.push({ token, builder, children: builder ? [] : openTags.at(-1).children });
    } else {
      const { token: opening, builder, children } = openTags.pop();
      if (builder) openTags.at(-1).children.push(builder(opening, children));
    }
  }
  return h("div.markdown", null, root.children);
}

/** The gateway refuses, with a 413, a text that is too long or has so much formatting that it would freeze the page. */
export async function renderMarkdown(text, signal) {
  const { tokens } = await call("markdown", { method: "POST", body: text, signal });
  return build(tokens);
}
