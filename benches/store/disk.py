"""The disk that a finished answer takes, over the size of its text."""

import asyncio
from functools import partial

from .answers import Style, Tokens, check_text, random_text, text_in
from .client import Connection, on_connections
from .gateway import run_gateway
from .report import Case, Figure, Options
from .stores import STORE_KINDS, StoreKind, new_store

TOKENS = 1_000
TASKS = 100  # At ten times the tokens there are a tenth as many.
CONNECTIONS = 10
GOAL = 4

# Each has a name, and says whether it is paced: a token is then sent only once the client has the
# one before it, so that each is a commit of its own.
STREAMS: list[tuple[str, Style, bool]] = [
    ("in a burst", "chunks", False),
    ("paced", "chunks", True),
    ("as a growing artifact", "growing artifact", False),
    ("as a growing status", "growing status", False),
]


def cases(options: Options) -> list[Case]:
    return [
        Case(
            f"disk for {TOKENS:,} tokens {name}, {kind}",
            f"{GOAL}x its text",
            partial(measure, options, kind, style, paced),
        )
        for kind in STORE_KINDS
        for name, style, paced in STREAMS
    ]


async def measure(
    options: Options, kind: StoreKind, style: Style, paced: bool, scale: int
) -> Figure:
    async def answer(tokens: int, client: Connection) -> int:
        text = random_text(tokens)
        permits = asyncio.Semaphore(1) if paced else None
        prompt = gateway.agent.prompt_for(Tokens(text, style, permits))
        if permits:
            events = client.stream(prompt)
            task_id = (await anext(events))["task"]["id"]
            async for event in events:
                if text_in(event):
                    permits.release()
        else:
            task_id = (await client.send(prompt, historyLength=0))["id"]
        check_text(await client.call("GetTask", id=task_id, historyLength=0), text)
        return len(text)

    with new_store(kind) as store:
        # These give each table and index its first pages.
        async with run_gateway(options.gateway, store.address) as gateway:
            await on_connections(gateway.port, 1, 2, partial(answer, 100))
        before = await store.live_bytes()
        async with run_gateway(options.gateway, store.address) as gateway:
            call = partial(answer, TOKENS * scale)
            sizes = await on_connections(gateway.port, CONNECTIONS, TASKS // scale, call)
        ratio = (await store.live_bytes() - before) / sum(sizes)
    return Figure(f"{ratio:.1f}x", ratio <= GOAL)
