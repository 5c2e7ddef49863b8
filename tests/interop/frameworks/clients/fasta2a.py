"""fasta2a's `A2AClient`. Its user reads the task until it has ended, as its server needs."""

import asyncio
from uuid import uuid4

from fasta2a.client import A2AClient

from frameworks.conversing import serve, turn


def result_of(reply):
    if "error" in reply:
        raise RuntimeError(reply["error"]["message"])
    return reply["result"]


async def converse(url, card, streaming, texts):
    client, context = A2AClient(url), {}
    for text in texts:
        message = {"role": "user", "parts": [{"text": text}], "message_id": str(uuid4()), **context}
        if streaming:
            first, *_ = [result_of(reply) async for reply in client.stream_message(message)]
        else:
            first = result_of(await client.send_message(message))
        task = first["task"]
        context = {"context_id": task["context_id"]}
        while task["status"]["state"] in ("submitted", "working"):
            await asyncio.sleep(0.01)
            task = result_of(await client.get_task(task["id"]))
        parts = [part for artifact in task.get("artifacts", []) for part in artifact["parts"]]
        if task["status"]["state"] == "completed":
            yield turn("".join(part["text"] for part in parts))
        else:
            yield turn(error=task["status"]["state"])


serve(converse)
