// Fetches the cards of the agents whose URLs are given, and checks them with @a2a-js/sdk's verifier.

import { verifyAgentCardSignature } from "sdk-1.0";

const verify = verifyAgentCardSignature(async (kid, jku) => {
  const { keys } = await (await fetch(jku)).json();
  return keys.find((key) => key.kid === kid);
});
const isValid = (card) => verify(card).then(() => "True", () => "False");

// The verifier reports each signature that is not the one it needs.
console.debug = () => {};

// The card is given as JSON: from one that its own resolver has parsed, the verifier loses the schemes.
for (const url of process.argv.slice(2)) {
  for (const headers of [{ "A2A-Version": "1.0" }, {}]) {
    const card = await (await fetch(`${url}/.well-known/agent-card.json`, { headers })).json();
    const asServed = await isValid(card);
    card.supportedInterfaces[0].url = "https://elsewhere.example";
    console.log(`served=${asServed} changed=${await isValid(card)}`);
  }
}
