"""LangGraph mixes A2A 1.0's names with 0.3's `kind`, and each status repeats the text so far.

A send, a stream and a read each show another task: the read has no artifact, and each words a
failure differently. The history of a send or a read is the whole context's.
"""

from collections import defaultdict
from itertools import accumulate

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from agents.hosting import Site
from frameworks.serving import CARD_PATH, serve
from frameworks.stand_ins.handwritten import (
    CARD,
    METHOD_NOT_FOUND,
    TASK_NOT_FOUND,
    Run,
    agent_message,
    new_id,
    now,
    parts,
    reply,
    stream,
)

ASSISTANT = new_id()
BASE = f"/a2a/{ASSISTANT}"

runs = {}
histories = defaultdict(list)


def said(text, **more):
    return agent_message(text, role="ROLE_AGENT", **more)


def status(state, message=None):
    fields = {"state": f"TASK_STATE_{state}", "timestamp": now()}
    return fields | ({"message": message} if message else {})


def artifact(run):
    return {
        "artifactId": new_id(),
        "name": "Assistant Response",
        "description": f"Response from assistant {ASSISTANT}",
        "parts": parts(run.answer),
    }


def start(call):
    run = Run(call)
    run.id = f"{run.context}:{run.id}"
    run.message |= {"kind": "message", **run.ids}
    runs[run.id] = run
    asked = [{"kind": "text", **part} for part in run.message["parts"]]
    histories[run.context].append(run.message | {"parts": asked})
    if not run.failure:
        histories[run.context].append(said(run.answer, messageId=f"lc_run--{new_id()}", **run.ids))
    return run


def sent(run):
    if run.failure:
        reason = said("Error executing assistant: OpenAIInvalidRequestError", **run.ids)
        return run.task({"state": "TASK_STATE_FAILED", "message": reason}, history=[])
    return run.task(status("COMPLETED"), history=histories[run.context], artifacts=[artifact(run)])


def events(run):
    yield {"task": run.task(status("SUBMITTED"), history=[run.message])}
    if run.failure:
        reason = said("An internal error occurred", **run.ids)
        yield run.update("status", status=status("FAILED", reason), final=True)
        return
    # The model's last two chunks hold no text, and each repeats the whole answer.
    for text in accumulate([*run.tokens, "", ""]):
        yield run.update("status", status=status("WORKING", said(text, **run.ids)), final=False)
    yield run.update("artifact", artifact=artifact(run), append=False, lastChunk=True)
    yield run.update("status", status=status("COMPLETED"), final=True)


def read(run):
    if run.failure:
        ending = status("FAILED", said("Task failed with status: error", taskId=run.id))
    else:
        ending = status("COMPLETED", said("Task completed successfully", taskId=run.id))
    return run.task(ending, history=histories[run.context])


async def on_call(request):
    match call := await request.json():
        case {"method": "SendMessage", "params": {"message": _}}:
            return reply(call, result={"task": sent(start(call))})
        case {"method": "SendStreamingMessage", "params": {"message": _}}:
            return stream(call, events(start(call)), lambda _: "message")
        case {"method": "GetTask", "params": {"id": task_id}} if task_id in runs:
            return reply(call, result=read(runs[task_id]))
        case {"method": "GetTask"}:
            return reply(call, error=TASK_NOT_FOUND)
    return reply(call, error=METHOD_NOT_FOUND)


site = Site()
interface = {"url": site.url + BASE, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
card = CARD | {"url": interface["url"], "supportedInterfaces": [interface]}
site.app = Starlette(
    routes=[Route(BASE + CARD_PATH, JSONResponse(card)), Route(BASE, on_call, methods=["POST"])]
)
serve(site, BASE)
