// What failed, grouped by cause, to be replayed or discarded.

import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { causeOf, count, exact, plural } from "../lib/format.js";
import { may } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { liveList } from "../views/live-list.js";
import { pagedList } from "../views/paged-list.js";
import { empty, heading, panel } from "../views/widgets.js";
import { confirmAndReplay } from "./dead-letters/bulk-replay.js";
import { causeList, readCauses } from "./dead-letters/causes.js";
import { letterRow } from "./dead-letters/letter.js";
import { allLetters, isReplayable } from "./dead-letters/replay.js";

const PAGE_SIZE = 50;
const CAUSES_SHOWN = 30;

const countOf = (groups) => groups.reduce((sum, group) => sum + group.count, 0);
const mayReplay = (letterOrGroup) => may("operator", letterOrGroup.agent) && isReplayable(letterOrGroup);

/** Gives `{element, update(groups)}`. */
function causesPanel(filter) {
  const isUnfiltered = !filter.kind && !filter.agent;
  const total = h("span.tally");
  const all = h("a.entry", { href: "#/dead-letters", "aria-current": isUnfiltered && "true" }, h("strong", null, "All causes"), total);
  const list = causeList({ chosen: filter });
  const rest = h("div");
  function update(groups) {
    const more = groups.length - CAUSES_SHOWN;
    total.textContent = count(countOf(groups));
    list.update(groups.slice(0, CAUSES_SHOWN));
    fill(rest, more > 0 && h("p.footnote", null, `And ${plural(more, "smaller group")}.`));
  }
  return { element: panel("By cause", h("div.causes", null, all, list.element, rest), list.news), update };
}

export default function deadLetters({ query, signal, memory }) {
  const filter = { kind: query.get("kind"), agent: query.get("agent") };
  const fitsFilter = ({ kind, agent }) => (!filter.kind || kind === filter.kind) && (!filter.agent || agent === filter.agent);
  const causes = causesPanel(filter);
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
    const [groups, { deadLetters: items, nextPageToken }] = await Promise.all([
      readCauses(requestSignal),
      call("dead-letters", { query: { ...filter, pageSize: PAGE_SIZE, pageToken }, signal: requestSignal }),
    ]);
    return { items, nextPageToken, groups };
  }

  function onShown(page) {
    shown = page;
    const fitting = page.groups.filter(fitsFilter);
    const inAll = countOf(fitting.filter(mayReplay));
    const onPage = page.items.filter(mayReplay).length;
    causes.update(page.groups);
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
  return [heading("Dead letters", advice, replayPage, replayAll), h("div.columns.narrow-first", null, causes.element, letters)];
}
