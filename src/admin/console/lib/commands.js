// The shell commands that send a message the way a client would, by the agent's card.

/** As a message's `taskId`, this is left for the shell to fill in. */
export const TASK_ID_VARIABLE = "$TASK_ID";

export const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const command = (...lines) => lines.flat().join(" \\\n  ");

/**
 * JSON leaves these as they are. A terminal takes some of them for keys, and a pasted Delete would erase a quote.
 * The others are invisible, or reorder what the reader sees.
 */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function printableJson(value) {
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(UNPRINTABLE, (character) => character.split("").map(escaped).join(""));
}

/** Within a text its quotes would have backslashes, so only the message's own member is replaced. */
function body(value) {
  const quoted = quote(printableJson(value));
  return `-d ${quoted.replace(`"taskId":"${TASK_ID_VARIABLE}"`, () => `"taskId":"'"${TASK_ID_VARIABLE}"'"`)}`;
}

/** The messages that the card's skills give as examples. */
export const examplesOf = (card) => (card.skills ?? []).flatMap((skill) => skill.examples ?? []).filter(Boolean);

/** The arguments by which a caller authenticates. */
export function credentials(card) {
  const schemes = Object.values(card.securitySchemes ?? {});
  if (schemes.length === 0) return [];
  const isMutualTls = schemes.every((scheme) => scheme.mtlsSecurityScheme);
  // The gateway takes an API key as a bearer token too.
  return [isMutualTls ? "--cert client.pem --key client.key" : '-H "Authorization: Bearer $A2A_TOKEN"'];
}

/** A POST of `value` as JSON. `header` is one more header, or null. */
export function curl(card, url, header, value) {
  const headers = ["Content-Type: application/json", header].filter(Boolean).map((line) => `-H ${quote(line)}`);
  return command(`curl -N ${quote(url)}`, headers, credentials(card), body(value));
}

/** A `{title, text}` for each binding that the card offers. */
export function commands(card, message) {
  const interfaces = (card.supportedInterfaces ?? []).filter((offer) => offer.protocolVersion === "1.0");
  const isSecure = interfaces.some(({ url }) => url.startsWith("https:") || url.endsWith(":443"));
  const post = (url, value) => curl(card, url, "A2A-Version: 1.0", value);
  const writers = {
    "HTTP+JSON": ({ url }) => ({ title: "curl · HTTP+JSON", text: post(`${url}/message:stream`, { message }) }),
    JSONRPC: ({ url }) => ({
      title: "curl · JSON-RPC",
      text: post(url, { jsonrpc: "2.0", id: 1, method: "SendStreamingMessage", params: { message } }),
    }),
    GRPC: ({ url, tenant }) => ({
      title: "grpcurl",
      text: command(
        isSecure ? "grpcurl" : "grpcurl -plaintext",
        credentials(card),
        body({ tenant, message }),
        quote(url),
        "lf.a2a.v1.A2AService/SendStreamingMessage",
      ),
    }),
  };
  return Object.entries(writers).flatMap(([binding, write]) =>
    interfaces.filter((offer) => offer.protocolBinding === binding).map(write),
  );
}
