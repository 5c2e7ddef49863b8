"""Agents on a2a-sdk 1.x that a test can make fail in the ways that real ones do.

Each line on stdin starts one, as JSON with its `binding`, its `folder` and perhaps a `certificate`.
The answer is a line with its process id and URL. An agent writes each message's text to the file
`runs` in its folder, and acts on the word in the file `mode`:

    ok        plays `agents/script.py`
    fail      fails the task, with the message's text as the reason
    refuse    answers with an error, and makes no task
    hesitate  says nothing until the mode changes
    503, 401  answers every POST with that HTTP status
    key KEY   answers 401 unless the header X-Key is KEY
"""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import uvicorn
from a2a.utils.errors import ContentTypeNotSupportedError
from starlette.datastructures import Headers
from starlette.responses import Response

from agents.python_1_0 import BINDINGS, Executor, Turn, build


class Fickle(Executor):
    def __init__(self, folder):
        self.folder = folder

    def mode(self):
        return (self.folder / "mode").read_text()

    async def execute(self, context, event_queue):
        turn = Turn(context, event_queue)
        with (self.folder / "runs").open("a") as runs:
            print(json.dumps(turn.text), file=runs)
        while (mode := self.mode()) == "hesitate":
            await asyncio.sleep(0.02)
        if mode == "refuse":
            raise ContentTypeNotSupportedError("Only sonnets, please.")
        if mode == "fail":
            await turn.begin()
            await turn.status("failed", turn.text)
        else:
            await super().execute(context, event_queue)


def refusal(mode, headers):
    """The HTTP status with which a POST is refused, or `None`."""
    if mode.startswith("key ") and headers.get("X-Key") != mode.removeprefix("key "):
        return 401
    return int(mode) if mode.isdigit() else None


async def serve(binding, folder, certificate=None):
    executor = Fickle(Path(folder))
    site = build(BINDINGS[binding], executor, streaming=True)

    async def app(scope, receive, send):
        is_post = scope.get("method") == "POST"
        status = is_post and refusal(executor.mode(), Headers(scope=scope))
        await (Response(status_code=status) if status else site.app)(scope, receive, send)

    if site.grpc_server:
        await site.grpc_server.start()
    url = site.url.replace("http:", "https:") if certificate else site.url
    print("agent", os.getpid(), url, flush=True)
    config = uvicorn.Config(app, log_level="warning", ssl_certfile=certificate)
    await uvicorn.Server(config).serve([site.socket])


def main():
    # The system then removes the agents that have been killed.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        # The imports take seconds, so each agent is a fork of this process.
        if os.fork() == 0:
            try:
                asyncio.run(serve(**json.loads(line)))
            finally:
                os._exit(1)


if __name__ == "__main__":
    main()
