"""The time from start to ready, on a store of finished tasks in format 1.

The old gateway makes a batch of tasks, and SQL multiplies its rows. A copy has its own task id,
context, time and retry key, and the log of its original.
"""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from .answers import WholeText, check_text, random_text
from .client import connect
from .gateway import run_gateway
from .report import Case, Figure, Options
from .stores import STORE_KINDS, PostgresStore, StoreKind, new_store

TASKS = 100_000
BATCH = 1_000


def cases(options: Options) -> list[Case]:
    if not options.old_gateway:
        return []
    return [
        Case(
            f"upgrade of {TASKS:,} tasks, {kind}",
            "",
            partial(measure, options.old_gateway, options.gateway, kind),
        )
        for kind in STORE_KINDS
    ]


async def measure(old: Path, new: Path, kind: StoreKind, scale: int) -> Figure:
    answer, tasks = WholeText(random_text(25)), TASKS * scale
    with new_store(kind) as store:
        async with run_gateway(old, store.address) as gateway:
            task_ids = await gateway.finish_tasks(answer, BATCH)
            # SQLite's indexes catch up in a pause.
            await gateway.wait_until_idle()
        if isinstance(store, PostgresStore):
            await store.sql(multiplication("postgres", tasks // BATCH))
            await store.sql("VACUUM ANALYZE")
            await store.sql("CHECKPOINT")
        else:
            with closing(sqlite3.connect(store.address)) as database:
                database.create_function("four_bytes", 1, lambda number: number.to_bytes(4))
                database.executescript(multiplication("sqlite", tasks // BATCH))

        async with run_gateway(new, store.address) as gateway, connect(gateway.port) as client:
            page = await client.call("ListTasks", includeArtifacts=True)
            assert page["totalSize"] == tasks, f"{page['totalSize']} tasks are left"
            last_copies = [f"{task_id[:-8]}{tasks // BATCH - 1:08x}" for task_id in task_ids]
            for task_id in task_ids + last_copies:
                check_text(await client.call("GetTask", id=task_id), answer.text)
    return Figure(f"{gateway.seconds_to_ready:.1f} s")


def multiplication(dialect: str, factor: int) -> str:
    script = Path(__file__).with_name(f"upgrade_{dialect}.sql").read_text()
    return script.replace(":factor", str(factor))
