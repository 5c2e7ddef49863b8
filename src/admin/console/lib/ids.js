// Ids for messages that are sent from here.

/** Browsers offer `crypto.randomUUID` only over HTTPS and on localhost. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
