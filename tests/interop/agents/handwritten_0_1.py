"""The script on A2A 0.1, for which no SDK was published.

The client names each task, parts have `type`, artifacts have an index, and unset fields are null.
"""

import asyncio
import copy
import json
from uuid import uuid4

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from agents import script
from agents.hosting import Site, host

TERMINAL = {"completed", "canceled", "failed"}

turns = {}


def text_parts(text):
    return [{"type": "text", "text": text, "metadata": None}]


class Turn:
    def __init__(self, params):
        earlier = turns.get(params["id"])
        turns[params["id"]] = self
        session = params.get("sessionId") or uuid4().hex
        self.task = earlier.task if earlier else {"id": params["id"], "sessionId": session}
        self.task |= {"status": {"state": "submitted"}, "artifacts": None}
        self.parts = [part for part in params["message"]["parts"] if "type" in part]
        self.text = self.parts[0]["text"]
        self.resumed = earlier is not None
        self.ids = {"task": self.task["id"], "context": self.task["sessionId"], "references": []}
        self._events = asyncio.Queue()
        self.work = asyncio.create_task(script.play(self))

    async def begin(self):
        """A 0.1 stream has no opening Task."""

    async def status(self, state, text=None):
        message = {"role": "agent", "parts": text_parts(text)} if text else None
        self.task["status"] = {"state": state, "message": message}
        self._publish(status=self.task["status"], final=state != "working")

    async def say(self, text, **position):
        await self.artifact(text_parts(text), **position)

    async def artifact(self, parts, first=False, last=False):
        if first:
            self.task["artifacts"] = [{"index": 0, "parts": []}]
        self.task["artifacts"][0]["parts"] += parts
        self._publish(artifact={"index": 0, "parts": parts, "append": not first, "lastChunk": last})

    def _publish(self, **event):
        self._events.put_nowait({"id": self.task["id"], **copy.deepcopy(event)})

    async def events(self):
        while True:
            event = await self._events.get()
            yield event
            if event.get("final"):
                return


async def rpc(request):
    call = await request.json()
    envelope = {"jsonrpc": "2.0", "id": call["id"]}
    params = call.get("params", {})

    def error(code, message):
        return JSONResponse(envelope | {"error": {"code": code, "message": message, "data": None}})

    match call["method"], turns.get(params.get("id")):
        case "tasks/sendSubscribe", _:
            events = Turn(params).events()
            frames = (f"data: {json.dumps(envelope | {'result': e})}\n\n" async for e in events)
            return StreamingResponse(frames, media_type="text/event-stream")
        case "tasks/send", _:
            turn = Turn(params)
            await asyncio.wait([turn.work])
        case "tasks/get" | "tasks/cancel", None:
            return error(-32001, "No such task")
        case "tasks/get", turn:
            pass
        case "tasks/cancel", turn:
            if turn.task["status"]["state"] in TERMINAL:
                return error(-32002, "The task has ended")
            turn.work.cancel()
            await turn.status("canceled", script.CANCELED)
        case _:
            return error(-32601, "No such method")
    return JSONResponse(envelope | {"result": turn.task})


site = Site()
card = {
    "name": "Hand-written 0.1",
    "url": site.url,
    "version": "1",
    "capabilities": {"streaming": True, "pushNotifications": False},
    "authentication": None,
    "skills": [{"id": "script", "name": "Script"}],
}
site.app = Starlette(
    routes=[
        Route("/.well-known/agent.json", lambda _: JSONResponse(card)),
        Route("/", rpc, methods=["POST"]),
    ]
)
asyncio.run(host({"jsonrpc": site}))
