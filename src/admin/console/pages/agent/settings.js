// A registered agent's settings table, as the admin API gives and takes it. No elements and no requests.

/** What the API gives in place of a secret, or at the end of a URL that has one. Sending it back keeps the secret. */
export const SECRET = "(secret)";

/** Each of the agent's addresses as `{url, weight}`. The weight is undefined where the settings give none. */
export function addressesOf({ url = [] }) {
  return [url].flat().map((entry) => (typeof entry === "string" ? { url: entry } : entry));
}

/** The value of `url` for these addresses, in its simplest form. */
export function urlSetting(addresses) {
  const entries = addresses.map(({ url, weight }) => (weight === undefined ? url : { url, weight }));
  return entries.length === 1 && typeof entries[0] === "string" ? entries[0] : entries;
}

/** The places that get the agent's secrets. */
function destinations(settings) {
  const urls = addressesOf(settings).map(({ url }) => `url ${url}`);
  return [...urls, `endpoint ${settings.endpoint}`, `token_url ${settings.oauth?.token_url}`];
}

/** The key of each placeholder, such as "headers.Authorization". */
function placeholders(value, path = []) {
  if (typeof value === "string") return value.endsWith(SECRET) ? [path.join(".")] : [];
  const entries = typeof value === "object" ? Object.entries(value ?? {}) : [];
  return entries.flatMap(([key, inner]) => placeholders(inner, Array.isArray(value) ? path : [...path, key]));
}

/** The keys of the secrets that the gateway would clear, as it never sends a stored secret to a new address. */
export function secretsThatWouldBeLost(before, after) {
  const known = destinations(before);
  const hasNewAddress = destinations(after).some((destination) => !known.includes(destination));
  return hasNewAddress ? [...new Set(placeholders(after))] : [];
}
