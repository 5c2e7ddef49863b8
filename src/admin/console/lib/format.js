// Numbers, times and the protocol's names, as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const exact = (number) => number.toLocaleString("en");

/** Exact while that is short, and then like "1.23M". */
export const count = (number) => (number < 100_000 ? exact(number) : compact.format(number));

export const plural = (number, noun) => `${exact(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A percentage that is "0%" only for none, and "100%" only for all. */
export function share(part, whole) {
  if (!whole) return "–";
  const percent = (100 * part) / whole;
  if (part > 0 && percent < 0.1) return "<0.1%";
  if (part < whole && percent > 99.9) return ">99.9%";
  return `${exact(Number(percent.toFixed(1)))}%`;
}

export function duration(seconds) {
  if (seconds === null || seconds === undefined) return "–";
  if (seconds < 0.9995) return `${threeDigits.format(seconds * 1000)} ms`;
  if (seconds < 120) return `${threeDigits.format(seconds)} s`;
  if (seconds < 2 * 3600) return `${threeDigits.format(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${threeDigits.format(seconds / 3600)} h`;
  return `${threeDigits.format(seconds / 86_400)} days`;
}

export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_500 ? `${threeDigits.format(bytes / 1e3)} kB` : `${threeDigits.format(bytes / 1e6)} MB`;
}

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

const dateAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** In the browser's time zone, like "31 Jan 2026, 09:12:44". */
export const dateTime = (time) => dateAndTime.format(new Date(time));

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / (24 * 60))} days ago`;
}

export const callerName = (caller) => caller || "(anonymous)";

/** The end of an id. Its beginning is a time, and so is alike for neighbours. */
export const shortId = (id) => (id.length > 14 ? `…${id.slice(-12)}` : id);

/** Each state's name and tone, and whether the task has ended in it or waits for its caller. */
export const STATES = {
  TASK_STATE_SUBMITTED: { name: "Submitted", tone: "plain" },
  TASK_STATE_WORKING: { name: "Working", tone: "busy" },
  TASK_STATE_INPUT_REQUIRED: { name: "Input required", tone: "warn", waitsForCaller: true },
  TASK_STATE_AUTH_REQUIRED: { name: "Auth required", tone: "warn", waitsForCaller: true },
  TASK_STATE_COMPLETED: { name: "Completed", tone: "good", isFinal: true },
  TASK_STATE_FAILED: { name: "Failed", tone: "bad", isFinal: true },
  TASK_STATE_REJECTED: { name: "Rejected", tone: "bad", isFinal: true },
  TASK_STATE_CANCELED: { name: "Canceled", tone: "plain", isFinal: true },
};

export const stateOf = (state) => STATES[state] ?? { name: "Unknown", tone: "plain" };

/** Each kind of dead letter: its name, and what to do about it. */
const CAUSES = {
  agent_failed: ["Agent failed", "The agent itself reported the failure. Its words are the reason."],
  in_doubt: ["In doubt", "The message may have arrived. Before a replay, check that the work was not done."],
  incomplete: ["Incomplete", "Part of the stream was lost, and the agent does not keep what it streams."],
  forgotten: ["Forgotten", "The agent no longer knows the task. It may have restarted without a store."],
  timed_out: ["Timed out", "The turn took longer than the agent's timeout."],
  not_taken: ["Not taken", "An acknowledged message was refused or never delivered. Its caller must send it again."],
  invalid_response: ["Invalid response", "The agent's answer was not A2A, or was over a limit."],
  credentials: ["Credentials refused", "The agent refused the gateway's credentials. Check its headers."],
  schema_violation: ["Schema violation", "An artifact broke the schema that the settings give it."],
  blocked: ["Blocked", "A filter blocked the agent's answer. The reason names the filter."],
  agent_removed: ["Agent removed", "The agent was removed, or the store has no record of its former address."],
  forced: ["Ended by an operator", "Its agent was asked once to cancel it, and may have gone on."],
  webhook_undeliverable: ["Webhook undeliverable", "A replay resumes at the first notification that was missed."],
};

export function causeOf(kind) {
  const [name, advice] = CAUSES[kind] ?? [kind, ""];
  return { name, advice };
}

/** For names and ids that agents and callers choose, which can be of any length. */
export const shortened = (text, length = 300) => (text.length > length ? `${text.slice(0, length)}…` : text);
