// Starts the console: finds out who has signed in, and shows the page that the URL's fragment names.

import { apiEvents, isRefusal } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { currentPlace, forgetPlaces, setTitle, showPlace, takeLinkedToken } from "./lib/place.js";
import { poll } from "./lib/poll.js";
import { forgetToken, hasToken, refreshOperator, signIn, signOut } from "./lib/session.js";
import { claimConversations } from "./pages/playground/storage.js";
import signInForm from "./pages/sign-in.js";
import { sections } from "./sections.js";
import { ignoreRepeatedPresses } from "./views/actions.js";
import { closeDialogs } from "./views/dialogs.js";
import { clearOutcome } from "./views/outcome.js";
import { clearSidebar, followShortcut, showSidebar } from "./views/sidebar.js";
import { applyChosenTheme } from "./views/theme.js";
import { empty, heading } from "./views/widgets.js";

/** Asking who has signed in also notices an outage or an expired token, on pages that poll nothing themselves. */
const SESSION_CHECK_SECONDS = 5;

const main = document.querySelector("main");

/** Aborts when the token is refused or replaced. */
let session = new AbortController();

/** Aborts when the page is left. It is null while no page is shown. */
let visit = null;

function leavePage() {
  visit?.abort();
  visit = null;
  closeDialogs();
  clearOutcome();
}

function notAllowed({ title }) {
  return [heading(title), h("div.panel", null, empty("Not for your role", "This page needs a role that you do not have."))];
}

function showPage() {
  const isFirstPage = !visit;
  leavePage();
  visit = new AbortController();
  const { signal } = visit;
  const { section: path, id, query } = currentPlace();
  const section = sections.find((candidate) => candidate.path === path) ?? sections[0];
  const page = (id && section.detail) || section.page;

  showSidebar(sections.filter(({ isAllowed }) => isAllowed()), section);
  setTitle(section.title);
  if (!isFirstPage) main.focus({ preventScroll: true });
  showPlace(main, signal, (memory) => (section.isAllowed() ? page({ id, query, signal, memory }) : notAllowed(section)));
}

function endSession() {
  session.abort();
  leavePage();
}

/** The company's login can give a valid token to someone who has no role here. */
function showNoRole() {
  endSession();
  clearSidebar();
  setTitle("No role");
  const button = h("button", { type: "button", onclick: signOut }, "Sign out");
  const advice = empty("You have signed in, but have no role", "Ask whoever runs this gateway for one, or sign in as someone else.");
  main.replaceChildren(heading("No role", null, button), h("div.panel", null, advice));
}

function startSession(token) {
  endSession();
  if (token) signIn(token);
  session = new AbortController();
  const { signal } = session;
  poll(signal, SESSION_CHECK_SECONDS, async () => {
    try {
      const hasChanged = await refreshOperator(signal);
      if (hasChanged) forgetPlaces();
      if (hasChanged || !visit) showPage();
    } catch (error) {
      if (!isRefusal(error, 403)) throw error;
      showNoRole();
    }
  });
}

function askForToken({ detail: login }) {
  // Several requests may be refused together.
  if (session.signal.aborted) return;
  endSession();
  clearSidebar();
  setTitle("Sign in");
  main.replaceChildren(signInForm({ wasRefused: hasToken(), login, onToken: startSession }));
  main.querySelector("input").focus();
  forgetToken();
}

function followFragment() {
  const token = takeLinkedToken();
  if (token) startSession(token);
  else if (visit) showPage();
}

history.scrollRestoration = "manual";
applyChosenTheme();
ignoreRepeatedPresses();
claimConversations();
addEventListener("keydown", followShortcut);
addEventListener("hashchange", followFragment);
apiEvents.addEventListener("unauthenticated", askForToken);
startSession(takeLinkedToken());
