"""GetTask calls a second, when PostgreSQL is far from the gateway."""

import random
import time
from functools import partial

from .answers import WholeText, check_text, random_text
from .client import Connection, on_connections, result, rpc
from .delay import delayed
from .gateway import run_gateway
from .report import Case, Figure, Options
from .stores import new_postgres

ROUND_TRIP_MS = 20
TASKS = 1_000
CONNECTIONS = 200
CALLS = 30_000
GOAL = 2_000


def cases(options: Options) -> list[Case]:
    name = f"GetTask a second on {CONNECTIONS} connections, {ROUND_TRIP_MS} ms from PostgreSQL"
    return [Case(name, f"{GOAL:,}", partial(measure, options))]


async def measure(options: Options, scale: int) -> Figure:
    answer = WholeText(random_text(250))

    async def read(client: Connection) -> None:
        check_text(result(await client.read(random.choice(requests))), answer.text)

    with new_postgres() as store:
        async with run_gateway(options.gateway, store.address) as gateway:
            task_ids = await gateway.finish_tasks(answer, TASKS * scale)
        requests = [rpc("GetTask", id=task_id) for task_id in task_ids]
        async with (
            delayed(store.port, ROUND_TRIP_MS / 1000) as port,
            run_gateway(options.gateway, store.address_through(port)) as gateway,
        ):
            await on_connections(gateway.port, CONNECTIONS, CALLS // 10, read)
            started, cpu_before = time.monotonic(), time.process_time()
            await on_connections(gateway.port, CONNECTIONS * scale, CALLS, read)
            seconds = time.monotonic() - started
            busy = (time.process_time() - cpu_before) / seconds
    rate = CALLS / seconds
    return Figure(f"{rate:,.0f}, with the driver {busy:.0%} busy", rate >= GOAL)
