// A Mastra agent on its Hono adapter. Mastra has an A2A server of its own.

require("../loopback.cjs");

const { serve } = require("@hono/node-server");
const { Agent } = require("@mastra/core/agent");
const { Mastra } = require("@mastra/core/mastra");
const { InMemoryStore } = require("@mastra/core/storage");
const { MastraServer } = require("@mastra/hono");
const { Memory } = require("@mastra/memory");
const { InMemoryTaskStore } = require("@mastra/server/a2a/store");
const { Hono } = require("hono");

const reciter = new Agent({
  id: "reciter",
  name: "reciter",
  instructions: "Recite.",
  memory: new Memory(),
  model: { id: "local/script", url: process.env.OPENAI_BASE_URL, apiKey: "none" },
});
const mastra = new Mastra({ agents: { reciter }, storage: new InMemoryStore() });
const app = new Hono();

new MastraServer({ app, mastra, taskStore: new InMemoryTaskStore() }).init().then(() =>
  serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => {
    const card = `http://127.0.0.1:${port}/api/.well-known/reciter/agent-card.json`;
    console.log(JSON.stringify({ url: card, card }));
  }),
);
