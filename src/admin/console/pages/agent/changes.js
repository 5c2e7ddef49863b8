// Registering, changing and removing an agent, each with its dialog.
//
// Every change names the version of the settings that it began with, so it cannot undo someone else's.

import { agentPath, call, isRefusal } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { mayForAll } from "../../lib/session.js";
import { openDialog } from "../../views/dialogs.js";
import { hintedField, textInput } from "../../views/form.js";
import { showOutcome } from "../../views/outcome.js";
import { offer } from "../../views/widgets.js";
import { weightFields } from "./address-fields.js";
import { settingsForm } from "./settings-form.js";
import { SECRET, addressesOf, secretsThatWouldBeLost, urlSetting } from "./settings.js";

/** With this version, a name that is registered already is refused. */
const NEW_AGENT_VERSION = 0;

/** With the page's `signal`, a slow answer cannot open a dialog over another page. */
async function currentSettings(name, signal) {
  const { settings } = await call(agentPath(name), { signal });
  if (!settings) throw new Error(`${name} is now in the settings file, and can be changed only there.`);
  return settings;
}

function explainConflict(error) {
  if (!isRefusal(error, 412)) throw error;
  throw new Error("Someone else has changed this agent meanwhile, so nothing was done. Go back, and begin again from their change.");
}

function saveSettings(name, settings) {
  return call(agentPath(name), { method: "PUT", json: settings }).catch(explainConflict);
}

/** The page that the URL now names clears the notice as it opens, so the notice must come after that. */
function goTo(fragment, ...outcome) {
  if (location.hash === fragment) return showOutcome("good", ...outcome);
  addEventListener("hashchange", () => showOutcome("good", ...outcome), { once: true });
  location.hash = fragment;
}

/** It appears once the gateway has said that an earlier agent of that name has left tasks. */
function earlierTasksField() {
  const choices = [
    ["", "Choose…"],
    ["keep", "Keep them: this is the same agent"],
    mayForAll("operator") && ["erase", "Erase them for good"],
  ];
  const select = offer(h("select"), choices.filter(Boolean));
  const element = hintedField("Earlier tasks", select, "If you keep them, this agent gets their follow-ups.");
  element.hidden = true;
  return { element, select };
}

export async function registerAgent() {
  const nameInput = textInput("", { required: true, maxlength: 64 });
  const form = settingsForm({ version: NEW_AGENT_VERSION });
  const earlierTasks = earlierTasksField();

  // The choice is about one name's tasks, and must not erase another's.
  nameInput.oninput = () => {
    earlierTasks.element.hidden = true;
    earlierTasks.select.value = "";
  };

  async function submit() {
    const name = nameInput.value.trim();
    try {
      const query = { earlierTasks: earlierTasks.select.value };
      return await call(agentPath(name), { method: "PUT", query, json: form.read() });
    } catch (error) {
      if (!isRefusal(error, 409) || !error.message.includes("earlierTasks")) throw error;
      earlierTasks.element.hidden = false;
      earlierTasks.select.focus();
      throw new Error(`An earlier agent named ${name}, at another address, has left tasks. Say what becomes of them, or choose another name.`);
    }
  }

  const nameField = hintedField("Name", nameInput, "Letters, digits, - and _. Clients reach the agent at /NAME.");
  const content = [nameField, form.fields, earlierTasks.element];
  const registered = await openDialog({ title: "Register an agent", content, verb: "Register", submit, isWide: true });
  if (registered) goTo(`#/${agentPath(registered.name)}`, `Registered ${registered.name}.`);
}

export async function editAgent({ name }, signal) {
  const before = await currentSettings(name, signal);
  const form = settingsForm(before);

  function submit() {
    const after = form.read();
    const lost = secretsThatWouldBeLost(before, after).join(", ");
    if (lost) throw new Error(`A new address clears the stored secrets. Write each again in place of ${SECRET}, or remove it: ${lost}.`);
    return saveSettings(name, after);
  }

  const saved = await openDialog({ title: `Edit ${name}`, content: form.fields, verb: "Save", submit, isWide: true });
  if (!saved) return;
  const cleared = saved.clearedSecrets.join(", ");
  if (cleared) showOutcome("warn", `Saved ${name}. The new address has cleared these secrets: ${cleared}.`);
  else showOutcome("good", `Saved ${name}.`);
}

export async function setWeights({ name }, signal) {
  const settings = await currentSettings(name, signal);
  const weights = weightFields(addressesOf(settings));
  const explanation = "A weight is an address's share of the new conversations. With 0 it keeps only those that it has.";
  const saved = await openDialog({
    title: "Set weights",
    content: [h("p.muted", null, explanation), weights.element],
    verb: "Save",
    submit: () => saveSettings(name, { ...settings, url: urlSetting(weights.read()) }),
    isWide: true,
  });
  if (saved) showOutcome("good", `Saved the weights of ${name}.`);
}

async function setPaused(name, paused) {
  return saveSettings(name, { ...(await currentSettings(name)), paused });
}

export async function pauseAgent({ name }) {
  const consequence = "Turns under way go on. Clients that would wait get UNAVAILABLE, and other messages are queued until you resume it.";
  const content = h("p.muted", null, consequence);
  const paused = await openDialog({ title: `Pause ${name}?`, content, verb: "Pause", submit: () => setPaused(name, true) });
  if (paused) showOutcome("good", `Paused ${name}.`);
}

export async function resumeAgent({ name }) {
  const content = h("p.muted", null, "Its queued messages go to it in order, and so do new ones.");
  const resumed = await openDialog({ title: `Resume ${name}?`, content, verb: "Resume", submit: () => setPaused(name, false) });
  if (resumed) showOutcome("good", `Resumed ${name}.`);
}

export async function removeAgent({ name, settings, queuedMessages }) {
  const consequence = [
    "Clients no longer find it, and its settings and secrets are deleted. Turns under way go on, and its tasks stay in the store.",
    queuedMessages > 0 ? ` At least ${plural(queuedMessages, "queued message")} will fail.` : " Queued messages fail.",
  ];
  const headers = { "If-Match": `"${settings.version}"` };
  const removed = await openDialog({
    title: `Remove ${name}?`,
    content: h("p.muted", null, consequence),
    verb: "Remove",
    submit: () => call(agentPath(name), { method: "DELETE", headers }).catch(explainConflict),
    isDangerous: true,
  });
  if (removed) goTo("#/agents", `Removed ${name}.`);
}
