// Mastra's `A2AAgent`, on one thread. `../conversing.py` describes the lines in and out.

require("../loopback.cjs");

const { createInterface } = require("node:readline");
const { A2AAgent } = require("@mastra/core/a2a");

async function streamed(agent, text, options) {
  const stream = await agent.stream(text, options);
  let error = "";
  for await (const chunk of stream.fullStream) {
    if (chunk.type === "error") error += String(chunk.payload.error);
  }
  return { text: await stream.text, error };
}

async function sent(agent, text, options) {
  return { text: (await agent.generate(text, options)).text, error: "" };
}

async function converse({ card, streaming, texts }) {
  const agent = new A2AAgent({ url: card });
  const options = { memory: { thread: crypto.randomUUID(), resource: "user" } };
  const turns = [];
  try {
    for (const text of texts) turns.push(await (streaming ? streamed : sent)(agent, text, options));
  } catch (error) {
    turns.push({ text: "", error: String(error) });
  }
  return turns;
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify({ turns: await converse(JSON.parse(line)) }));
  }
})();
