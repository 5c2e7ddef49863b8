// The `oidc-provider` package as an identity provider on loopback. It prints its issuer URL.
//
// Arguments name its clients; each has the secret "NAME secret/+", which needs form encoding.
// A token's audience is the `resource` that was asked for. It is a JWT, unless that ends in "opaque".
// Each line on stdin replaces the signing key with a new one for that algorithm, and is echoed.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

import Provider from "oidc-provider";

const KEY_TYPES = {
  RS256: ["rsa", { modulusLength: 2048 }],
  PS256: ["rsa", { modulusLength: 2048 }],
  ES256: ["ec", { namedCurve: "P-256" }],
  ES384: ["ec", { namedCurve: "P-384" }],
  EdDSA: ["ed25519"],
};
const SCOPES = ["review", "write"];

const server = createServer((request, response) => handle(request, response));
await once(server.listen(0, "127.0.0.1"), "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

function provider(alg) {
  const key = generateKeyPairSync(...KEY_TYPES[alg]).privateKey.export({ format: "jwk" });
  const resourceServer = (_, audience) => ({
    audience,
    scope: SCOPES.join(" "),
    accessTokenFormat: audience.endsWith("opaque") ? "opaque" : "jwt",
    jwt: { sign: { alg } },
  });
  return new Provider(issuer, {
    clients: process.argv.slice(2).map((name) => ({
      client_id: name,
      client_secret: `${name} secret/+`,
      grant_types: ["client_credentials"],
      id_token_signed_response_alg: alg,
      redirect_uris: [],
      response_types: [],
    })),
    cookies: { keys: [randomUUID()] },
    enabledJWA: { idTokenSigningAlgValues: Object.keys(KEY_TYPES) },
    features: {
      clientCredentials: { enabled: true },
      devInteractions: { enabled: false },
      introspection: { enabled: true, allowedPolicy: () => true },
      resourceIndicators: {
        defaultResource: () => "urn:a2a:gateway",
        getResourceServerInfo: resourceServer,
      },
      revocation: { enabled: true },
    },
    jwks: { keys: [{ ...key, kid: randomUUID() }] },
    scopes: SCOPES,
    ttl: { ClientCredentials: 600 },
  }).callback();
}

let handle = provider("RS256");
console.log(`issuer ${issuer}`);
for await (const alg of createInterface({ input: process.stdin })) {
  handle = provider(alg);
  console.log(`rotated ${alg}`);
}
process.exit();
