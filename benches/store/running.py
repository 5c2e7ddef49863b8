"""The memory that a running task takes once it has streamed its tokens."""

import asyncio
from contextlib import aclosing
from functools import partial

from .answers import TOKEN_SIZE, Style, Tokens, check_text, random_text, text_in
from .client import Connection, connect, on_connections
from .gateway import Gateway, run_gateway
from .report import KIB, Case, Figure, Options
from .stores import new_sqlite

TASKS = 300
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
            # A long warm-up would leave freed memory resident, and so hide part of the growth.
            await resident_with_open_tasks(gateway, random_text(10), style, STREAMING_AT_ONCE)
            await gateway.wait_until_idle()
            before = gateway.resident_bytes()
            tasks = TASKS // scale
            each = (await resident_with_open_tasks(gateway, text, style, tasks) - before) / tasks
    return Figure(f"{each / KIB:,.0f} KiB", each <= 64 * KIB + 2 * len(text))


async def resident_with_open_tasks(gateway: Gateway, text: str, style: Style, tasks: int) -> int:
    """Afterwards it lets the tasks finish, and checks them."""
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

    task_ids = await on_connections(gateway.port, STREAMING_AT_ONCE, tasks, open_task)
    await gateway.wait_until_idle()
    resident = gateway.resident_bytes()
    finish.set()
    await gateway.wait_until_idle()
    async with connect(gateway.port) as client:
        for task_id in task_ids:
            check_text(await client.call("GetTask", id=task_id, historyLength=0), text)
    return resident
