"""The memory that a running task takes once it has streamed its tokens."""

import asyncio
from contextlib import aclosing
from functools import partial

from .answers import TOKEN_SIZE, Style, Tokens, check_text, random_text, text_in
from .client import Connection, connect, on_connections
from .gateway import Gateway, run_gateway
from .report import KIB, Case, Figure, Options
from .stores import new_sqlite

TASKS = 500  # At ten times the tokens there are a tenth as many.
TOKENS = 1_000
STREAMING_AT_ONCE = 10
# How many tokens the agent may be ahead of the client.
WINDOW = 50


def cases(options: Options) -> list[Case]:
    styles: list[Style] = ["chunks", "statuses"]
    return [
        Case(
            f"memory of a running task with {TOKENS:,} tokens, as {style}",
            "64 KiB and twice its text",
            partial(measure, options, style),
        )
        for style in styles
    ]


async def measure(options: Options, style: Style, scale: int) -> Figure:
    text = random_text(TOKENS * scale)
    with new_sqlite() as store:
        async with run_gateway(options.gateway, store.address) as gateway:
            each = await growth_for_each_task(gateway, text, style, TASKS // scale)
    return Figure(f"{each / KIB:,.0f} KiB", each <= 64 * KIB + 2 * len(text))


async def growth_for_each_task(gateway: Gateway, text: str, style: Style, tasks: int) -> float:
    """Opens that many tasks twice, and measures the second lot. Then it checks them all.

    The first lot stays open. It pays for what a process needs only once, such as SQLite's cache.
    """
    finish = asyncio.Event()

    async def open_task(_: Connection) -> str:
        permits = asyncio.Semaphore(WINDOW)
        prompt = gateway.agent.prompt_for(Tokens(text, style, permits, finish))
        received = []
        async with connect(gateway.port) as client, aclosing(client.stream(prompt)) as events:
            task_id: str = (await anext(events))["task"]["id"]
            async for event in events:
                if token := text_in(event):
                    received.append(token)
                    permits.release()
                if len(received) * TOKEN_SIZE == len(text):
                    break
        assert "".join(received) == text, "the streamed text differs"
        return task_id

    task_ids, resident = [], []
    for _ in range(2):
        task_ids += await on_connections(gateway.port, STREAMING_AT_ONCE, tasks, open_task)
        await gateway.wait_until_idle()
        resident.append(gateway.resident_bytes())
    async with connect(gateway.port) as client:
        oldest = await client.call("GetTask", id=task_ids[0], historyLength=0)
        assert oldest["status"]["state"] == "TASK_STATE_WORKING", "a task has ended too soon"
    finish.set()
    await gateway.wait_until_idle()
    async with connect(gateway.port) as client:
        for task_id in task_ids:
            check_text(await client.call("GetTask", id=task_id, historyLength=0), text)
    return (resident[1] - resident[0]) / tasks
