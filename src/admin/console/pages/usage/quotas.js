// How much of each quota is used.

import { h } from "../../lib/dom.js";
import { callerName, exact, plural } from "../../lib/format.js";
import { matches } from "../../lib/patterns.js";

const ACCOUNTS_SHOWN = 5;
const NEARLY_FULL = 0.8;

function toneOf(used, limit) {
  if (used >= limit) return "bad";
  return used >= NEARLY_FULL * limit ? "warn" : "busy";
}

/** The words say it all, so the bar is hidden from screen readers. */
function meter(used, limit, period) {
  const bar = h("progress", { max: limit || 1, value: limit ? used : 1, "aria-hidden": "true" });
  const words = `${exact(used)} of ${exact(limit)} ${period}${used >= limit ? ": used up" : ""}`;
  return h(`div.meter.${toneOf(used, limit)}`, null, h("span", null, words), bar);
}

function meters({ messagesPerDay, messagesPerMonth }, { today, thisMonth }) {
  return [
    messagesPerDay !== null && meter(today ?? 0, messagesPerDay, "today"),
    messagesPerMonth !== null && meter(thisMonth ?? 0, messagesPerMonth, "this month"),
  ];
}

/** Whether a shared quota's `for` names this line of the table. It cannot be told which callers are in a group. */
function namesLine(entry, by, name) {
  return by === "group" ? entry === `group:${name}` : matches(entry, name);
}

/** The meters of the quotas that are known to count one line of the table. */
export function quotasOfLine(quotas, by, name) {
  if (by === "agent") return [];
  // Quotas have a name for the callers without credentials.
  const counted = name || "anonymous";
  return quotas.flatMap((quota) => {
    const isOwnAccount = ({ caller }) => by !== "group" && (caller || "anonymous") === counted;
    const account = quota.each ? quota.accounts.find(isOwnAccount) : namesLine(quota.for, by, counted) && quota.accounts[0];
    if (!account) return [];
    const isSharedWithOthers = !quota.each && quota.for.endsWith("*");
    return [meters(quota, account), isSharedWithOthers && h("small", null, `shared by ${quota.for}`)].flat().filter(Boolean);
  });
}

function limitsOf({ each, messagesPerDay, messagesPerMonth, requestsPerSecond, openTasks }) {
  const limits = [
    messagesPerDay !== null && `${plural(messagesPerDay, "message")} a day`,
    messagesPerMonth !== null && `${plural(messagesPerMonth, "message")} a month`,
    requestsPerSecond !== null && `${plural(requestsPerSecond, "request")} a second`,
    openTasks !== null && plural(openTasks, "open task"),
  ];
  return `${each ? "For each caller" : "Shared"}: ${limits.filter(Boolean).join(", ")}`;
}

export function quotaCard(quota) {
  const accounts = quota.accounts.slice(0, ACCOUNTS_SHOWN);
  const more = quota.totalAccounts - accounts.length;
  const accountItem = (account) => h("div.account", null, quota.each && h("span", null, callerName(account.caller)), meters(quota, account));
  return h(
    "article.quota",
    { "aria-label": quota.for },
    h("h3", null, quota.for === "*" ? "All callers" : quota.for),
    h("small", null, limitsOf(quota)),
    accounts.map(accountItem),
    more > 0 && h("small", null, `And ${plural(more, "caller")} with no more than these. Search by caller to find one.`),
  );
}
