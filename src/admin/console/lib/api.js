// Requests to the admin API. Its paths are relative, so the console also works under a proxy's prefix.
//
// A browser has six HTTP/1.1 connections to a host for all its tabs together. So no request follows a stream, and
// each has a time-out.

import { search } from "./dom.js";

const READ_TIMEOUT_SECONDS = 8;
const CHANGE_TIMEOUT_SECONDS = 30;

/** For a request whose body or answer may have many megabytes. */
export const TRANSFER_TIMEOUT_SECONDS = 120;

/** An error that the API answered with. `code` is the HTTP status. */
export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** The gateway could not be reached, or did not answer in time. A change may have been made all the same. */
export class NoAnswer extends Error {
  constructor(method) {
    const doubt = method === "GET" ? "" : " The outcome is unknown, so check before you try again.";
    super(`The gateway does not answer.${doubt}`);
  }
}

export const isRefusal = (error, code) => error instanceof Refusal && error.code === code;

/** For a request's `catch`. It gives null if what was asked for does not exist. */
export function nullIfMissing(error) {
  if (!isRefusal(error, 404)) throw error;
  return null;
}

export const agentPath = (name) => `agents/${encodeURIComponent(name)}`;
export const taskPath = (id) => `tasks/${encodeURIComponent(id)}`;

/** Gets the event `unauthenticated` for each 401. Its `detail` is the path of the company's login, if there is one. */
export const apiEvents = new EventTarget();

/** The end of the work that `postponingSignIn` runs. */
let postponement = null;

/** Runs `work`, which shows something that the sign-in form must not replace. A read that gets a 401 waits for it. */
export function postponingSignIn(work) {
  const result = work();
  postponement = result.catch(() => {});
  return result;
}

/** A header is a string of bytes, so a token's letters are sent as their UTF-8. */
function authorization() {
  const { token } = sessionStorage;
  return token && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
}

async function errorOf(response, method) {
  const { error } = await response.json().catch(() => ({}));
  if (error?.message) return new Refusal({ code: response.status, message: error.message });
  const isFromProxy = [502, 503, 504].includes(response.status);
  return isFromProxy ? new NoAnswer(method) : new Refusal({ code: response.status, message: `HTTP ${response.status}` });
}

/** The time-out also covers `readBody`, since an answer can stall halfway. */
async function request(path, options = {}, readBody) {
  const { method = "GET", query = {}, headers, json, body = JSON.stringify(json), signal } = options;
  const { timeoutSeconds = method === "GET" ? READ_TIMEOUT_SECONDS : CHANGE_TIMEOUT_SECONDS } = options;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), timeoutSeconds * 1000);
  try {
    const response = await fetch(`api/${path}${search(query)}`, {
      method,
      body,
      headers: { "X-Requested-With": "console", ...authorization(), ...headers },
      // Otherwise a browser makes equal requests of several tabs wait for each other.
      cache: "no-store",
      signal: AbortSignal.any([deadline.signal, signal].filter(Boolean)),
    });
    if (response.ok) return await readBody(response);
    const error = await errorOf(response, method);
    if (response.status === 401) {
      if (method === "GET") await postponement;
      apiEvents.dispatchEvent(new CustomEvent("unauthenticated", { detail: response.headers.get("A2A-Admin-Login") }));
    }
    throw error;
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof Refusal ? error : new NoAnswer(method);
  } finally {
    clearTimeout(timer);
  }
}

/** Gives the answer's JSON. The options are `method`, `query`, `headers`, `json` or `body`, `signal` and `timeoutSeconds`. */
export function call(path, options) {
  return request(path, options, (response) => response.json());
}

export function callForText(path, options) {
  return request(path, options, (response) => response.text());
}

export function callForBlob(path, options) {
  return request(path, { timeoutSeconds: TRANSFER_TIMEOUT_SECONDS, ...options }, (response) => response.blob());
}
