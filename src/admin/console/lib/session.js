// Who has signed in, and what they may do. The gateway checks every request itself: this only decides what is shown.
//
// The token, and all else that the console keeps of a person's work, is in `sessionStorage`. That ends with the tab.

import { call } from "./api.js";
import { matches } from "./patterns.js";

const ROLES = ["viewer", "support", "operator"];

let operator = { name: "", grants: [] };

export const operatorName = () => operator.name;

/** False on a gateway that asks for no credentials. */
export const hasToken = () => Boolean(sessionStorage.token);

function grantsOf(role) {
  return operator.grants.filter((grant) => ROLES.indexOf(grant.role) >= ROLES.indexOf(role));
}

/** Whether the operator has that role, or a higher one, for that agent. */
export function may(role, agent) {
  return grantsOf(role).some(({ agents }) => !agents || agents.some((pattern) => matches(pattern, agent)));
}

export const mayForSome = (role) => grantsOf(role).length > 0;

export const mayForAll = (role) => grantsOf(role).some(({ agents }) => !agents);

/** The highest role that the operator has for any agent. */
export const highestRole = () => ROLES.findLast(mayForSome);

/** Asks the gateway who has signed in. Gives whether that, or their roles, have changed. */
export async function refreshOperator(signal) {
  const before = JSON.stringify(operator);
  operator = await call("me", { signal });
  // A token can expire, and the next person at this tab must not get the last one's conversations.
  if (sessionStorage.operator !== operator.name) forgetAllButToken();
  sessionStorage.operator = operator.name;
  return JSON.stringify(operator) !== before;
}

function forgetAllButToken() {
  for (const key of Object.keys(sessionStorage)) {
    if (key !== "token") sessionStorage.removeItem(key);
  }
}

export function signIn(token) {
  sessionStorage.token = token;
}

export function forgetToken() {
  sessionStorage.removeItem("token");
}

/** The reload drops what the pages hold in memory. */
export function signOut() {
  sessionStorage.clear();
  history.replaceState(null, "", "#/");
  location.reload();
}
