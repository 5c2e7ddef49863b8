"""Lets the suite operate a framework's own client, which lives in another process.

Each line on stdin is `{"url", "card", "streaming", "texts"}`, and asks for one conversation. It is
answered by the line `{"turns": [{"text", "error"}, ...]}`: what the client's user has after each
text. An exception ends the conversation, as the error of its last turn.
"""

import asyncio
import json
import os
import sys


def turn(text="", error=""):
    return {"text": text or "", "error": error or ""}


def describe(error):
    """Frameworks wrap errors, so the reason may be anywhere in the chain of causes."""
    own = f"{type(error).__name__}: {error}"
    return f"{own}, from {describe(error.__cause__)}" if error.__cause__ else own


def serve(converse):
    """`converse(url, card, streaming, texts)` yields a `turn` for each text."""
    # CrewAI prints from other threads, which would break into a reply. So that goes to stderr.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    async def main():
        while line := await asyncio.to_thread(sys.stdin.readline):
            turns = []
            try:
                async for each in converse(**json.loads(line)):
                    turns.append(each)
            except Exception as error:
                turns.append(turn(error=describe(error)))
            print(json.dumps({"turns": turns}), file=replies, flush=True)

    asyncio.run(main())
