"""The agent that the A2A TCK expects. The start of a `messageId` picks what it does.

Two copies are served: `kit`, and `strict`, whose card requires the kit's extension.
"""

import asyncio

from a2a.helpers import new_data_part
from a2a.types import Part
from a2a.utils.errors import ContentTypeNotSupportedError

from agents.hosting import host
from agents.python_1_0 import Executor, Turn, build

EXTENSION = "urn:a2a:tck:required-extension"

# The kit subscribes to a running task within twice its streaming timeout, which is 2 s.
LONG_WORK = 4

# The 0.3 kit sends files and data only to a card that has these words among its media types.
MODES = ("*/*", "text", "file", "data")

FILE = {"filename": "output.txt", "media_type": "text/plain"}

# The chunks of each task's one artifact.
ARTIFACTS = {
    "tck-artifact-text": [Part(text="Generated text content")],
    "tck-artifact-file": [Part(raw=b"Generated file content", **FILE)],
    "tck-artifact-file-url": [Part(url="http://127.0.0.1/output.txt", **FILE)],
    "tck-artifact-data": [new_data_part({"key": "value", "count": 42})],
    "tck-stream-001": [Part(text="Stream hello from TCK")],
    "tck-stream-003": [Part(text="Stream task lifecycle")],
    "tck-stream-ordering-001": [Part(text="Ordered output")],
    "tck-stream-artifact-text": [Part(text="Streamed text content")],
    "tck-stream-artifact-file": [Part(raw=b"Streamed file content", **FILE)],
    "tck-stream-artifact-chunked": [Part(text="chunk-1 "), Part(text="chunk-2")],
}

# How the turn ends. The 0.3 kit's ids are arbitrary, and it cancels or continues their tasks.
ENDINGS = {
    "": ("input-required", "Anything else?"),
    "auth-test-msg": ("auth-required", "Sign in first."),
    "tck-": ("completed", "Hello from TCK"),
    "tck-input-required": ("input-required", "Anything else?"),
    "tck-reject-task": ("failed", "rejected"),
    "test-resubscribe-message-id": ("completed", None),
}


def longest_match(table, message_id):
    prefixes = [prefix for prefix in table if message_id.startswith(prefix)]
    return table[max(prefixes, key=len)] if prefixes else []


class KitExecutor(Executor):
    async def execute(self, context, event_queue):
        turn, message_id = Turn(context, event_queue), context.message.message_id
        if message_id.startswith("tck-message-response"):
            await turn.reply("Direct message response")
            return
        # The 1.0 kit sends such a part too, but expects it to be taken.
        is_foreign = any("unsupported" in part.media_type for part in turn.parts)
        if is_foreign and not message_id.startswith("tck-"):
            raise ContentTypeNotSupportedError("Incompatible content type.")

        await turn.begin()
        await turn.status("working")
        if message_id.startswith("test-resubscribe-message-id"):
            await asyncio.sleep(LONG_WORK)
        chunks = longest_match(ARTIFACTS, message_id)
        for index, part in enumerate(chunks):
            await turn.artifact([part], first=index == 0, last=index == len(chunks) - 1)
        await turn.status(*longest_match(ENDINGS, message_id))


async def main():
    def site(required):
        extension = {"uri": EXTENSION, "description": "Changes nothing.", "required": required}
        capabilities = {"streaming": True, "extended_agent_card": True, "extensions": [extension]}
        return build("JSONRPC", KitExecutor(), MODES, **capabilities)

    await host({"kit": site(required=False), "strict": site(required=True)})


asyncio.run(main())
