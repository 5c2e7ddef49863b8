"""Lets the suite operate an SDK's client that lives in another process.

A request is a line `{"id", "url", "binding", "operation", "params"}` on stdin. It is answered on
stdout by any number of `{"id", "result"}` lines, then `{"id"}` or `{"id", "error", "message"}`.
Params and results are the JSON of the SDK's own protocol version. Requests run concurrently.
"""

import asyncio
import json
import sys


def locate(url):
    """A URL as the SDKs' base URL and card path. It names the card itself if it ends in `.json`."""
    return url.rsplit("/", 1) if url.endswith(".json") else (url, None)


def drive(connect, perform, classify):
    """`connect(url, binding, streaming)` makes a client, `perform(client, operation, params)`
    yields results, and `classify(exception)` gives what the SDK reveals of an error's kind."""
    clients = {}

    async def answer(request):
        def emit(**fields):
            print(json.dumps({"id": request["id"], **fields}), flush=True)

        try:
            key = request["url"], request["binding"], request["operation"] != "send"
            if key not in clients:
                clients[key] = await connect(*key)
            async for result in perform(clients[key], request["operation"], request["params"]):
                emit(result=result)
            emit()
        except Exception as error:
            emit(error=classify(error), message=repr(error))

    async def main():
        async with asyncio.TaskGroup() as requests:
            while line := await asyncio.to_thread(sys.stdin.readline):
                requests.create_task(answer(json.loads(line)))

    asyncio.run(main())
