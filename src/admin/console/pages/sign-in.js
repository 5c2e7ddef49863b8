// The form that stands in for every page until the gateway accepts a token.

import { h } from "../lib/dom.js";
import { rememberPlaceForLogin } from "../lib/place.js";
import { field } from "../views/widgets.js";

const ADVICE =
  "The token is in the gateway's settings, or in the file that it named at its start. " +
  "It is kept until you sign out or close this tab.";

/** `login` is the path of the company's login, if the gateway has one. */
export default function signInForm({ wasRefused, login, onToken }) {
  // A header cannot hold control characters.
  const input = h("input", { type: "password", required: true, pattern: "\\P{Cc}+", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    onToken(input.value.trim());
  };
  return h(
    "form.panel.sign-in",
    { "aria-label": "Sign in", onsubmit },
    h("h1", null, "Sign in"),
    login && h("a.button", { href: login, onclick: rememberPlaceForLogin }, "Sign in with your company's login"),
    h("p.muted", null, ADVICE),
    wasRefused && h("p.notice.bad", { role: "alert" }, "That token was refused. It may be wrong, or have expired."),
    field("Admin token", input),
    h("button.primary", null, "Sign in"),
  );
}
