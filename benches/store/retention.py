"""Whether PostgreSQL's tables stop growing when tasks expire as fast as they come."""

import asyncio
import itertools
import time
from functools import partial

from .answers import WholeText, check_text, random_text
from .client import Connection, on_connections
from .gateway import run_gateway
from .report import MIB, Case, Figure, Options
from .stores import PostgresStore, new_postgres

TASKS_A_SECOND = 100
CONNECTIONS = 64
RETENTION = 10  # seconds
DURATION = 150  # seconds


def cases(options: Options) -> list[Case]:
    name = f"PostgreSQL's tables after each fifth of a run, at {TASKS_A_SECOND} tasks a second"
    return [Case(name, "the last within a tenth of the middle", partial(measure, options))]


async def measure(options: Options, scale: int) -> Figure:
    answer, rate, sent = WholeText(random_text(250)), TASKS_A_SECOND * scale, itertools.count()

    async def send(client: Connection) -> None:
        await asyncio.sleep(started + next(sent) / rate - time.monotonic())
        check_text(await client.send(prompt), answer.text)

    async def size_after_a_fifth(store: PostgresStore) -> float:
        await on_connections(gateway.port, CONNECTIONS, rate * DURATION // 5, send)
        return await store.table_bytes() / MIB

    with new_postgres() as store:
        retention = f"retention = '{RETENTION}s'"
        async with run_gateway(options.gateway, store.address, retention) as gateway:
            prompt, started = gateway.agent.prompt_for(answer), time.monotonic()
            sizes = [await size_after_a_fifth(store) for _ in range(5)]
            reached = next(sent) / (time.monotonic() - started)
    text = f"{', '.join(f'{size:.1f}' for size in sizes)} MiB, at {reached:,.0f} a second"
    return Figure(text, sizes[-1] <= 1.1 * sizes[2])
