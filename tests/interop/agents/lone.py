"""One in-memory agent on a2a-sdk 1.x, as a replica or behind the guards that its arguments name.

Besides the script it answers `who` with its process id, and `headers` with those of the request.
"""

import argparse
import asyncio
import json
import os
import socket
import ssl

import httpx
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import Response

from agents.python_1_0 import BINDINGS, Executor, Turn, build


class Telling(Executor):
    async def execute(self, context, event_queue):
        turn = Turn(context, event_queue)
        if turn.text not in ("who", "headers"):
            return await super().execute(context, event_queue)
        told = os.getpid() if turn.text == "who" else context.call_context.state["headers"]
        await turn.begin()
        await turn.say(json.dumps(told), first=True, last=True)
        return await turn.status("completed")


def guarded(app, options):
    async def admits(scope):
        headers = Headers(scope=scope)
        if options.introspect:
            url, *login = options.introspect
            form = {"token": headers.get("authorization", "none").removeprefix("Bearer ")}
            async with httpx.AsyncClient(auth=tuple(login), timeout=None) as client:
                return (await client.post(url, data=form)).json()["active"]
        return not options.require or options.require in headers or scope["method"] == "GET"

    async def guard(scope, receive, send):
        is_refused = scope["type"] == "http" and not await admits(scope)
        await (Response(status_code=401) if is_refused else app)(scope, receive, send)

    return guard


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--binding", choices=BINDINGS, default="jsonrpc")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--require", help="a header without which a POST gets 401")
    parser.add_argument("--introspect", nargs=3, metavar=("URL", "CLIENT", "SECRET"))
    parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "CLIENT_CA"))
    options = parser.parse_args()

    site = build(BINDINGS[options.binding], Telling(), streaming=True)
    if site.grpc_server:
        await site.grpc_server.start()
    config = uvicorn.Config(guarded(site.app, options), log_level="warning", timeout_keep_alive=600)
    if options.tls:
        config.ssl_certfile, config.ssl_ca_certs = options.tls
        config.ssl_cert_reqs = ssl.CERT_REQUIRED
    listener = socket.create_server(("127.0.0.1", options.port))
    print(
        f"at {'https' if options.tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}",
        flush=True,
    )
    await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    asyncio.run(main())
