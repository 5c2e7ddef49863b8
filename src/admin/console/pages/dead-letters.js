// What failed, grouped by cause, to be replayed or discarded.

import { call, poll } from "../lib/api.js";
import { fill, h, search } from "../lib/dom.js";
import { callerName, causeOf, count, plural } from "../lib/format.js";
import { confirm } from "../views/dialogs.js";
import { ALL_TIME, badge, causeList, empty, heading, panel, taskLink, when } from "../views/widgets.js";

const PAGE_SIZE = 50;

export default function deadLetters({ query, signal }) {
  const filter = { kind: query.get("kind"), agent: query.get("agent") };
  const [causes, list, actions] = [h("div"), h("div"), h("div.row")];
  const report = h("p.notice", { role: "status", tabindex: -1, hidden: true });
  let shown = [];

  /** Does `work` and tells what came of it. The button that began it is gone by then, so the focus moves here. */
  async function settle(work) {
    const [tone, words] = await work().then((words) => ["good", words], ({ message }) => ["bad", message]);
    Object.assign(report, { className: `notice ${tone}`, hidden: false });
    fill(report, words);
    report.focus();
    // The poll reports a gateway that does not answer.
    await refresh().catch(() => {});
  }

  const replay = ({ id }) => call(`dead-letters/${id}:replay`, { method: "POST" });

  async function replayOne(letter) {
    const { name, advice } = causeOf(letter.kind);
    if (letter.kind === "in_doubt" && !(await confirm(name, advice, "Replay"))) return;
    await settle(async () => {
      const { taskId, accepted } = await replay(letter);
      return [accepted ? "Replayed. " : "Sent. The letter stays until the agent has accepted it. ", taskLink(taskId, "Open its task")];
    });
  }

  async function replayShown() {
    const chosen = shown;
    const consequence = "Each message goes to its agent again, oldest first, even if the agent may have done the work.";
    if (!(await confirm(`Replay ${plural(chosen.length, "dead letter")}?`, consequence, "Replay"))) return;
    await settle(async () => {
      const [letters, reasons, failedContexts] = [[], [], new Set()];
      for (const { id } of chosen) {
        await call(`dead-letters/${id}`).then((letter) => letters.push(letter), ({ message }) => reasons.push(message));
      }
      // Task ids sort by the time of arrival.
      letters.sort((a, b) => Number(a.firstTaskId > b.firstTaskId) - Number(a.firstTaskId < b.firstTaskId));
      // One that fails holds up the later ones of its context, and no others.
      for (const letter of letters) {
        const context = letter.webhookId ? letter.id : JSON.stringify([letter.agent, letter.caller, letter.contextId]);
        try {
          if (failedContexts.has(context)) throw new Error("an earlier letter of its context was not replayed");
          await replay(letter);
        } catch ({ message }) {
          reasons.push(message);
          failedContexts.add(context);
        }
      }
      const done = `Replayed ${plural(chosen.length - reasons.length, "dead letter")}`;
      if (reasons.length > 0) throw new Error(`${done}, and ${reasons.length} failed: ${reasons[0]}`);
      return `${done}.`;
    });
  }

  async function discard({ id }) {
    if (!(await confirm("Discard this dead letter?", "It can then no longer be replayed. Its task stays.", "Discard"))) return;
    await settle(() => call(`dead-letters/${id}`, { method: "DELETE" }).then(() => "Discarded."));
  }

  function entry(letter) {
    const { id, kind, agent, caller, taskId, time, reason } = letter;
    const button = (verb, act) =>
      h("button.small", { type: "button", "aria-label": `${verb} letter ${id}`, onclick: () => act(letter) }, verb);
    const where = h("div.row", null, badge(causeOf(kind).name, "bad"), taskLink(taskId), h("small", null, `${agent} · ${callerName(caller)} · `, when(time)));
    const words = h("div", null, where, h("p.text", null, reason));
    return h("article.letter", null, words, h("div.row", null, button("Replay", replayOne), button("Discard", discard)));
  }

  async function refresh() {
    const [{ groups }, { deadLetters, nextPageToken }] = await Promise.all([
      call("dead-letters/groups", { query: ALL_TIME, signal }),
      call("dead-letters", { query: { ...filter, pageSize: PAGE_SIZE, pageToken: query.get("pageToken") }, signal }),
    ]);
    shown = deadLetters;
    const total = h("span.tally", null, count(groups.reduce((sum, group) => sum + group.count, 0)));
    const all = h("a.entry", { href: "#/dead-letters", "aria-current": !filter.kind && "true" }, h("strong", null, "All causes"), total);
    fill(causes, all, causeList(groups, filter));
    fill(actions, shown.length > 1 && h("button", { type: "button", onclick: replayShown }, `Replay these ${shown.length}`));
    const older = h("a.button", { href: `#/dead-letters${search({ ...filter, pageToken: nextPageToken })}` }, "Older");
    const none = empty("No dead letters", "Tasks that fail, and webhooks that are given up, appear here.");
    fill(list, shown.length ? shown.map(entry) : none, nextPageToken && h("footer", null, older));
  }

  poll(signal, 5, refresh);
  const { name = "All causes", advice = "Failed tasks and undeliverable webhooks, with their reasons." } = filter.kind ? causeOf(filter.kind) : {};
  return [
    heading("Dead letters", advice, actions),
    report,
    h("div.columns.narrow-first", null, panel("By cause", causes), panel(name, list)),
  ];
}
