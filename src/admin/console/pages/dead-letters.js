// What failed, grouped by cause, to be replayed or discarded.

import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { causeOf, count, exact, plural } from "../lib/format.js";
import { may } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { liveList } from "../views/live-list.js";
import { pagedList } from "../views/paged-list.js";
import { ALL_TIME, causeList, empty, heading, panel } from "../views/widgets.js";
import { confirmAndReplay } from "./dead-letters/bulk-replay.js";
import { letterRow } from "./dead-letters/letter.js";
import { allLetters } from "./dead-letters/replay.js";

const PAGE_SIZE = 50;
const CAUSES_SHOWN = 30;

const countOf = (groups) => groups.reduce((sum, group) => sum + group.count, 0);
const mayReplay = ({ agent }) => may("operator", agent);

function causeLinks(groups, filter) {
  const isUnfiltered = !filter.kind && !filter.agent;
  const total = h("span.tally", null, count(countOf(groups)));
  const all = h("a.entry", { href: "#/dead-letters", "aria-current": isUnfiltered && "true" }, h("strong", null, "All causes"), total);
  const largest = groups.toSorted((a, b) => b.count - a.count).slice(0, CAUSES_SHOWN);
  const more = groups.length - largest.length;
  return [all, causeList(largest, filter), more > 0 && h("p.footnote", null, `And ${plural(more, "smaller group")}.`)];
}

export default function deadLetters({ query, signal, memory }) {
  const filter = { kind: query.get("kind"), agent: query.get("agent") };
  const fitsFilter = ({ kind, agent }) => (!filter.kind || kind === filter.kind) && (!filter.agent || agent === filter.agent);
  const causes = h("div");
  const total = h("small");
  let shown = null;

  function bulkButton(replay) {
    const button = actionButton("", () => replay().finally(pages.refresh));
    button.hidden = true;
    return button;
  }

  const replayPage = bulkButton(() => confirmAndReplay(shown.items.filter(mayReplay), { hasOlderLetters: Boolean(shown.nextPageToken) }));
  const replayAll = bulkButton(async () => confirmAndReplay((await allLetters(filter, signal)).filter(mayReplay)));

  async function fetchPage(pageToken, requestSignal) {
    const [{ groups }, { deadLetters: items, nextPageToken }] = await Promise.all([
      call("dead-letters/groups", { query: ALL_TIME, signal: requestSignal }),
      call("dead-letters", { query: { ...filter, pageSize: PAGE_SIZE, pageToken }, signal: requestSignal }),
    ]);
    return { items, nextPageToken, groups };
  }

  function onShown(page) {
    shown = page;
    const fitting = page.groups.filter(fitsFilter);
    const inAll = countOf(fitting.filter(mayReplay));
    const onPage = page.items.filter(mayReplay).length;
    fill(causes, causeLinks(page.groups, filter));
    total.textContent = plural(countOf(fitting), "letter");
    replayAll.textContent = `Replay all ${exact(inAll)}`;
    replayAll.hidden = inAll < 2;
    replayPage.textContent = `Replay these ${onPage}`;
    replayPage.hidden = onPage < 2 || onPage >= inAll;
  }

  const list = liveList({
    key: ({ id }) => id,
    row: (letter) => letterRow(letter, () => pages.refresh()),
    whenEmpty: empty("No dead letters", "Tasks that fail, and webhooks that are given up, appear here."),
  });
  const pages = pagedList({ list, fetchPage, onShown, signal, memory });

  const { name, advice } = filter.kind ? causeOf(filter.kind) : { name: "All causes", advice: "Failed tasks and undeliverable webhooks, with their reasons." };
  const title = filter.agent ? `${name} at ${filter.agent}` : name;
  const letters = panel(title, pages.element, h("div.row.totals", null, list.news, total));
  return [heading("Dead letters", advice, replayPage, replayAll), h("div.columns.narrow-first", null, panel("By cause", causes), letters)];
}
