// A live list that is shown one page at a time.

import { h } from "../lib/dom.js";
import { restartablePoll } from "../lib/restartable-poll.js";

const POLL_SECONDS = 5;

/**
 * Polls `fetchPage(pageToken, signal)`, which gives `{items, nextPageToken}`, and shows the items in `list`, which
 * is a `liveList`. `onShown` gets each page that is shown. Back returns to the same page, which `memory` keeps.
 */
export function pagedList({ list, fetchPage, onShown = () => {}, signal, memory }) {
  /** The token of each page from the second to the one that is shown. */
  const tokens = (memory.pageTokens ??= []);
  let nextPageToken = "";
  let isNewPage = true;

  // A disabled button would lose the keyboard's focus.
  const button = (text, onclick) => h("button.small", { type: "button", onclick }, text);
  const previous = button("Previous", () => turnTo(tokens.slice(0, -1)));
  const next = button("Next", () => turnTo([...tokens, nextPageToken]));
  const pageNumber = h("small");
  const footer = h("footer", { hidden: true }, pageNumber, h("div.row", null, previous, next));
  const element = h("div.paged", null, list.element, footer);

  function show(page) {
    memory.page = page;
    nextPageToken = page.nextPageToken;
    if (isNewPage) list.replace(page.items);
    else list.update(page.items);
    isNewPage = false;
    previous.ariaDisabled = String(tokens.length === 0);
    next.ariaDisabled = String(!nextPageToken);
    pageNumber.textContent = `Page ${tokens.length + 1}`;
    footer.hidden = tokens.length === 0 && !nextPageToken;
    onShown(page);
  }

  const refresh = restartablePoll(signal, POLL_SECONDS, async (requestSignal) => {
    let page = await fetchPage(tokens.at(-1), requestSignal);
    // The last page has been emptied, and earlier ones may still have items.
    while (page.items.length === 0 && tokens.length > 0) {
      tokens.pop();
      isNewPage = true;
      page = await fetchPage(tokens.at(-1), requestSignal);
    }
    show(page);
  });

  function turnTo(newTokens) {
    tokens.splice(0, Infinity, ...newTokens);
    next.ariaDisabled = "true";
    isNewPage = true;
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
    refresh();
  }

  if (memory.page) show(memory.page);
  refresh();
  return { element, refresh, showFirstPage: () => turnTo([]) };
}
