"""Mastra answers a send with one part and `metadata.execution`, and a failed one with an error.

Its stream has one part for each token and lacks that metadata, which a later read does have.
"""

import asyncio

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from agents.hosting import Site
from frameworks.serving import announce
from frameworks.stand_ins.handwritten import (
    CARD,
    METHOD_NOT_FOUND,
    TASK_NOT_FOUND,
    Run,
    agent_message,
    now,
    parts,
    reply,
    stream,
)

CARD_PATH = "/api/.well-known/reciter/agent-card.json"
RPC_PATH = "/api/a2a/reciter"
EXECUTION = {"toolCalls": [], "usage": {"totalTokens": 2}, "finishReason": "stop"}

tasks = {}


def status(state, text=None):
    return {
        "state": state,
        "timestamp": now(),
        **({"message": agent_message(text)} if text else {}),
    }


def task(run, status, artifacts=()):
    metadata = {"resourceId": "reciter", **({"execution": EXECUTION} if artifacts else {})}
    return run.task(status, artifacts=list(artifacts), history=[run.message], metadata=metadata)


def artifact(artifact_id, texts):
    content = [part for text in texts for part in parts(text)]
    return {"artifactId": artifact_id, "name": "response.txt", "parts": content}


def events(run):
    artifact_id = f"{run.id}:response:text"
    if run.failure:
        tasks[run.id] = task(run, status("failed", f"Handler failed: {run.failure}"))
    else:
        tasks[run.id] = task(run, status("completed"), [artifact(artifact_id, run.tokens)])
    yield task(run, status("working", "Generating response..."))
    for count, token in enumerate(run.tokens, 1):
        flags = {"lastChunk": count == len(run.tokens), **({"append": True} if count > 1 else {})}
        yield run.update("artifact", artifact=artifact(artifact_id, [token]), **flags)
    yield run.update("status", status=tasks[run.id]["status"], final=True)


def send(call):
    run = Run(call)
    if run.failure:
        return reply(call, error={"code": -32603, "message": run.failure, "data": {"stack": "at"}})
    tasks[run.id] = task(run, status("completed"), [artifact(f"{run.id}:response", [run.answer])])
    return reply(call, result=tasks[run.id])


async def on_call(request):
    match call := await request.json():
        case {"method": "message/send", "params": {"message": _}}:
            return send(call)
        case {"method": "message/stream", "params": {"message": _}}:
            return stream(call, events(Run(call)))
        case {"method": "tasks/get", "params": {"id": task_id}} if task_id in tasks:
            return reply(call, result=tasks[task_id])
        case {"method": "tasks/get"}:
            return reply(call, error=TASK_NOT_FOUND)
    return reply(call, error=METHOD_NOT_FOUND)


site = Site()
card = CARD | {"url": site.url + RPC_PATH, "protocolVersion": "0.3.0"}
site.app = Starlette(
    routes=[Route(CARD_PATH, JSONResponse(card)), Route(RPC_PATH, on_call, methods=["POST"])]
)
announce(site.url + CARD_PATH, card=site.url + CARD_PATH)
asyncio.run(site.serve())
