"""What the stand-ins share whose real frameworks have A2A servers of their own."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from uuid import uuid4

from starlette.responses import JSONResponse, StreamingResponse

from agents.hosting import SKILLS
from agents.recital import ModelError, recite

CARD = {
    "name": "reciter",
    "description": "Recites.",
    "version": "1.0.0",
    "capabilities": {"streaming": True},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": SKILLS,
}
METHOD_NOT_FOUND = {"code": -32601, "message": "Method not found"}
TASK_NOT_FOUND = {"code": -32001, "message": "Task not found"}

heard = defaultdict(list)


class Run:
    """One message and the model's answer to it: `tokens` and `answer`, or else `failure`."""

    def __init__(self, call):
        self.message = call["params"]["message"]
        self.id = new_id()
        self.context = self.message.get("contextId") or new_id()
        heard[self.context] += [part.get("text", "") for part in self.message["parts"]]
        try:
            self.tokens, self.failure = recite(heard[self.context]), None
        except ModelError as error:
            self.tokens, self.failure = [], str(error)
        self.answer = "".join(self.tokens)

    @property
    def ids(self):
        return {"taskId": self.id, "contextId": self.context}

    def task(self, status, **more):
        return {"kind": "task", "id": self.id, "contextId": self.context, "status": status, **more}

    def update(self, kind, **more):
        return {"kind": f"{kind}-update", **self.ids, **more}


def new_id():
    return str(uuid4())


def now():
    return datetime.now(UTC).isoformat()


def parts(text):
    return [{"kind": "text", "text": text}]


def agent_message(text, **more):
    message = {"kind": "message", "messageId": new_id(), "role": "agent", "parts": parts(text)}
    return message | more


def reply(call, **outcome):
    """`outcome` is a `result` or an `error`."""
    return JSONResponse({"jsonrpc": "2.0", "id": call.get("id"), **outcome})


def stream(call, results, event_name=lambda result: None):
    async def frames():
        for result in results:
            name = event_name(result)
            data = json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result})
            yield (f"event: {name}\n" if name else "") + f"data: {data}\n\n"

    return StreamingResponse(frames(), media_type="text/event-stream")
