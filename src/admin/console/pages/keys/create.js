// Creating a key, and showing it for the only time.

import { call, postponingSignIn } from "../../lib/api.js";
import { quote } from "../../lib/commands.js";
import { h } from "../../lib/dom.js";
import { hasToken } from "../../lib/session.js";
import { snippet } from "../../views/copy.js";
import { openDialog } from "../../views/dialogs.js";
import { entriesOf, hintedField, textInput } from "../../views/form.js";

/** What changes for callers and operators when a gateway gets its first credential. */
function firstKeyWarning({ admitsStrangers }) {
  const forCallers = admitsStrangers && "Every caller then needs a key, unless the settings have anonymous = true. ";
  const forOperators =
    "You then sign in here with a token that the gateway writes to a file on its machine. " +
    "If you cannot read files there, first have a token set under [admin] in the settings.";
  return h(
    "div.notice.warn.stack",
    null,
    h("p", null, h("strong", null, "This first key turns authentication on. "), forCallers, "Revoking the key does not turn it off again."),
    !hasToken() && h("p", null, forOperators),
  );
}

/** Resolves to the API's answer, which has the key, or to undefined if the dialog was left. */
function askForKey(rules) {
  const caller = textInput("", { required: true });
  const groups = textInput("");
  const scopes = textInput("");
  const expires = textInput("", { placeholder: "Never" });

  function submit() {
    const json = {
      caller: caller.value.trim(),
      groups: entriesOf(groups.value),
      scopes: entriesOf(scopes.value),
      expires: expires.value.trim() || undefined,
    };
    return call("keys", { method: "POST", json });
  }

  const content = [
    !rules.authenticates && firstKeyWarning(rules),
    hintedField("Caller", caller, "Keys with the same caller share its tasks."),
    hintedField("Groups", groups, "Separated by commas. Quotas and agents' allow lists can name them."),
    hintedField("Scopes", scopes, "Separated by commas."),
    hintedField("Expires", expires, "A duration such as 90d, or a time such as 2030-06-30T00:00:00Z."),
  ];
  const verb = rules.authenticates ? "Create" : "Create and turn on";
  return openDialog({ title: "Create a key", content, verb, submit, isWide: true });
}

function showKey({ caller, key, adminTokenFile }) {
  const mustSignIn = adminTokenFile && !hasToken();
  const content = [
    h("p.muted", null, "Copy it now. The gateway keeps only its hash, so it cannot be shown again."),
    snippet("Key", key),
    mustSignIn && h("p.notice.warn", null, "The console will now ask for the admin token. This command prints it on the gateway's machine."),
    mustSignIn && snippet("Command", `cat ${quote(adminTokenFile)}`),
  ];
  return openDialog({ title: `The new key of ${caller}`, content, isWide: true });
}

/** The first key makes the gateway refuse this tab, and the sign-in form must not replace the key before it is copied. */
export async function createKey(signal) {
  const rules = await call("keys", { query: { pageSize: 1 }, signal });
  await postponingSignIn(async () => {
    const created = await askForKey(rules);
    if (created) await showKey(created);
  });
}
