// The script of script.py on @a2a-js/sdk 0.3, with one agent for each binding.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import express from "express";
import { DefaultRequestHandler, InMemoryTaskStore } from "sdk-0.3/server";
import * as http from "sdk-0.3/server/express";
import { A2AService, grpcService } from "sdk-0.3/server/grpc";

const textParts = (text) => [{ kind: "text", text }];

function agentMessage(text, ids) {
  return { kind: "message", role: "agent", messageId: randomUUID(), parts: textParts(text), ...ids };
}

function publisher(bus, ids) {
  const artifact = (parts, { first = false, last = false } = {}) =>
    bus.publish({
      kind: "artifact-update",
      ...ids,
      artifact: { artifactId: "answer", parts },
      append: !first,
      lastChunk: last,
    });
  const status = (state, text) =>
    bus.publish({
      kind: "status-update",
      ...ids,
      status: { state, message: text && agentMessage(text, ids), timestamp: new Date().toISOString() },
      final: state !== "working",
    });
  return { artifact, status, say: (text, position) => artifact(textParts(text), position) };
}

class Executor {
  #contexts = new Map();
  #held = new Map();

  async execute({ userMessage, task, taskId, contextId }, bus) {
    const { text } = userMessage.parts[0];
    const [command, argument] = text.split(" ");
    if (command === "ping") return bus.publish(agentMessage("pong", { contextId }));

    const { artifact, status, say } = publisher(bus, { taskId, contextId });
    this.#contexts.set(taskId, contextId);
    if (!task) {
      const submitted = { state: "submitted" };
      bus.publish({ kind: "task", id: taskId, contextId, status: submitted, history: [userMessage] });
    }
    status("working");
    switch (task ? "resumed" : command) {
      case "ask":
        return status("input-required", "Which city?");
      case "login":
        return status("auth-required", "Sign in first.");
      case "fail":
        return status("failed", "Out of ink.");
      case "resumed":
        say("Sunny ", { first: true });
        say("in ");
        say(text, { last: true });
        break;
      case "count":
        say("one ", { first: true });
        say("two ");
        say("three", { last: true });
        break;
      case "hold":
        say("before ", { first: true });
        await new Promise((release) => this.#held.set(argument, release));
        say("after", { last: true });
        break;
      case "release":
        this.#held.get(argument)();
        break;
      case "ids": {
        const ids = { task: taskId, context: contextId, references: userMessage.referenceTaskIds ?? [] };
        say(JSON.stringify(ids), { first: true, last: true });
        break;
      }
      default:
        artifact(userMessage.parts, { first: true, last: true });
    }
    status("completed");
  }

  async cancelTask(taskId, bus) {
    const contextId = this.#contexts.get(taskId);
    publisher(bus, { taskId, contextId }).status("canceled", "Stopped by the agent.");
  }
}

async function serve(binding) {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  server.keepAliveTimeout = 600_000;
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = {
    name: "JavaScript 0.3",
    description: "A test agent.",
    version: "1",
    protocolVersion: "0.3.0",
    url,
    preferredTransport: binding,
    capabilities: { streaming: true },
    defaultInputModes: ["*/*"],
    defaultOutputModes: ["*/*"],
    skills: [{ id: "script", name: "Script", description: "Plays the script.", tags: ["test"] }],
  };
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), new Executor());
  const options = { requestHandler, userBuilder: http.UserBuilder.noAuthentication };

  app.use("/.well-known/agent-card.json", http.agentCardHandler({ agentCardProvider: requestHandler }));
  if (binding === "GRPC") {
    const grpcServer = new grpc.Server();
    grpcServer.addService(A2AService, grpcService(options));
    const bind = promisify(grpcServer.bindAsync).bind(grpcServer);
    card.url = `127.0.0.1:${await bind("127.0.0.1:0", grpc.ServerCredentials.createInsecure())}`;
  } else {
    app.use(binding === "JSONRPC" ? http.jsonRpcHandler(options) : http.restHandler(options));
  }
  return url;
}

const urls = { jsonrpc: await serve("JSONRPC"), rest: await serve("HTTP+JSON"), grpc: await serve("GRPC") };
console.log(JSON.stringify(urls));
