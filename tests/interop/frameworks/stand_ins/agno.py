"""Agno has a path for each JSON-RPC method, and its card names the one for streams.

It streams Messages that share an id, then the final status, then the whole Task. That stream says
`completed` even if the model failed.
"""

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from agents.hosting import Site
from frameworks.serving import CARD_PATH, serve
from frameworks.stand_ins.handwritten import CARD, Run, agent_message, parts, reply, stream

BASE = "/a2a/agents/reciter"
EVENT_NAMES = {"status-update": "TaskStatusUpdateEvent", "message": "Message", "task": "Task"}

runs = {}


def start(call):
    run = Run(call)
    runs[run.id] = run
    return run


def task(run):
    said = agent_message(run.failure or run.answer, **run.ids)
    return run.task({"state": "failed" if run.failure else "completed"}, history=[said])


def events(run):
    message = agent_message("", **run.ids)
    yield run.update("status", status={"state": "working"}, final=False)
    for token in run.tokens:
        yield message | {"parts": parts(token), "metadata": {"agno_content_category": "content"}}
    yield run.update("status", status={"state": "completed"}, final=True)
    whole = {"parts": parts(run.answer), "metadata": {"metrics": {"total_tokens": 2}}}
    history = [message | ({"parts": []} if run.failure else whole)]
    yield run.task({"state": "completed"}, history=history)


def refuse(status, detail):
    return JSONResponse({"detail": detail}, status)


def is_valid(call, method):
    return call.get("method") == method and "message" in call.get("params", {})


async def on_send(request):
    call = await request.json()
    if not is_valid(call, "message/send"):
        return refuse(400, "Invalid A2A request")
    return reply(call, result=task(start(call)))


async def on_stream(request):
    call = await request.json()
    if not is_valid(call, "message/stream"):
        return refuse(400, "Invalid A2A request")
    return stream(call, events(start(call)), lambda result: EVENT_NAMES[result["kind"]])


async def on_get(request):
    call = await request.json()
    params = call.get("params", {})
    if "contextId" not in params:
        return refuse(400, "contextId is required to poll a task")
    if params.get("id") not in runs:
        return refuse(404, "Task not found")
    return reply(call, result=task(runs[params["id"]]))


site = Site()
card = CARD | {
    "url": f"{site.url}{BASE}/v1/message:stream",
    "protocolVersion": "0.3.0",
    "preferredTransport": "JSONRPC",
    "additionalInterfaces": None,
    "securitySchemes": None,
}
site.app = Starlette(
    routes=[
        Route(BASE + CARD_PATH, JSONResponse(card)),
        Route(f"{BASE}/v1/message:send", on_send, methods=["POST"]),
        Route(f"{BASE}/v1/message:stream", on_stream, methods=["POST"]),
        Route(f"{BASE}/v1/tasks:get", on_get, methods=["POST"]),
    ]
)
serve(site, BASE)
