"""How long the console's requests take, with 20,000 callers and 100,000 or 1,000,000 tasks.

Each caller sends one real message to one of ten agents, and one message in fifty fails. SQL then
multiplies the tasks, their dead letters and their usage over the last seven days.
"""

import asyncio
import json
import sqlite3
import statistics
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from urllib.parse import quote

from .answers import Events, WholeText, random_text
from .client import AGENT, Connection, Json, connect, get, message, on_connections, result, rpc
from .gateway import Gateway, run_gateway
from .report import Case, Figure, Options
from .stores import STORE_KINDS, PostgresStore, SqliteStore, StoreKind, new_store

CALLERS, AGENTS, GROUPS, DAYS = 20_000, 10, 40, 7
COPIES = 5
FAILS_ONE_IN = 50
ROUNDS = 5
GOAL_MS = 200
TOKEN = "operator"


class Failure(WholeText):
    async def stream(self, events: Events) -> AsyncIterator[bytes]:
        yield events.failed()


def cases(options: Options) -> list[Case]:
    goal = f"{GOAL_MS} ms"
    return [
        Case(f"the console's slowest request, {kind}", goal, partial(measure, options, kind))
        for kind in STORE_KINDS
    ]


async def measure(options: Options, kind: StoreKind, scale: int) -> Figure:
    with new_store(kind) as store:
        async with run_gateway(options.gateway, store.address, *settings()) as gateway:
            await fill(gateway)
            await gateway.wait_until_idle()
        await multiply(store, COPIES * scale)
        async with (
            run_gateway(options.gateway, store.address, *settings()) as gateway,
            connect(gateway.admin_port) as admin,
        ):
            await gateway.wait_until_idle()
            page = await ask(admin, "tasks")
            assert page["totalSize"] == CALLERS * COPIES * scale, page["totalSize"]
            times = {path: await median_ms(admin, path) for path in requests(page)}
            whole_search = await search_everything(admin)
    for path, milliseconds in times.items():
        print(f"    {milliseconds:5.0f} ms  {path}")
    slowest = max(times.values())
    text = f"{slowest:.0f} ms; a search of all tasks takes {whole_search:.1f} s"
    return Figure(text, meets_goal=slowest < GOAL_MS)


def settings() -> Iterator[str]:
    yield f"admin.token = '{TOKEN}'"
    yield "retention = '30d'"
    yield "quotas = [{ for = '*', each = true, messages_per_month = 1000 }]"
    yield from (f"agents.agent{number}.url = '{{agent_url}}'" for number in range(AGENTS))
    for number in range(CALLERS):
        yield f"[[auth.keys]]\ncaller = 'caller-{number}'\nkey = 'key-{number}'"
        yield f"groups = ['group-{number % GROUPS}']"


async def fill(gateway: Gateway) -> None:
    text, callers = random_text(25), iter(range(CALLERS))
    works, fails = map(gateway.agent.prompt_for, [WholeText(text), Failure(text)])

    async def send(client: Connection) -> None:
        number = next(callers)
        prompt = works if number % FAILS_ONE_IN else fails
        request = rpc("SendMessage", message=message(prompt))
        request = request.replace(f"/{AGENT} ".encode(), b"/agent%d " % (number % AGENTS), 1)
        result(await client.read(with_token(request, f"key-{number}")))

    await on_connections(gateway.port, 32, CALLERS, send)


async def multiply(store: SqliteStore | PostgresStore, factor: int) -> None:
    dialect = "postgres" if isinstance(store, PostgresStore) else "sqlite"
    script = Path(__file__).with_name(f"console_{dialect}.sql").read_text()
    step = DAYS * 24 * 3600 * 1000 // factor
    for name, value in {"factor": factor, "step": step, "days": DAYS}.items():
        script = script.replace(f":{name}", str(value))
    if isinstance(store, PostgresStore):
        for statement in [script, "VACUUM ANALYZE", "CHECKPOINT"]:
            await store.sql(statement)
    else:
        await asyncio.to_thread(run_on_sqlite, store, script)


def run_on_sqlite(store: SqliteStore, script: str) -> None:
    def minus(key: bytes, length: int, amount: int) -> bytes:
        """Subtracts from the number in the first bytes of a key."""
        return (int.from_bytes(key[:length]) - amount).to_bytes(length) + key[length:]

    with closing(sqlite3.connect(store.address)) as database:
        database.create_function("minus", 3, minus)
        database.executescript(script)


def requests(first_page: Json) -> list[str]:
    """What the pages ask for, with the filters that match the most and the least."""
    task, today = first_page["tasks"][-1], datetime.now(UTC).date()
    week, earlier = today - timedelta(DAYS - 1), today - timedelta(3)
    searches = [
        "",
        f"pageToken={first_page['nextPageToken']}",
        "state=failed",
        "state=working",
        "agent=agent3",
        "caller=caller-7",
        "user=caller-7",
        f"caller={task['caller']}&contextId={task['contextId']}",
        f"since={earlier}&until={earlier + timedelta(1)}",
        f"since={week}&state=failed",
        f"q={task['id']}",
        f"q={task['id'][-12:]}",
        "q=CALLER-19",
        "messageId=none",
    ]
    of_task = ["", "/result", "/events?after=0", "/tree"]
    return [
        *["traffic?seconds=3600", "agents?cards=false", "agents/agent3", "keys", "quotas"],
        *["dead-letters", "dead-letters?agent=agent3", "dead-letters/groups"],
        *[f"tasks?preview=true&{search}" for search in searches],
        *[f"tasks/{task['id']}{rest}" for rest in of_task],
        f"usage?by=all&daily=true&since={week}",
        f"usage?by=caller&daily=true&since={week}&names={quote(json.dumps(['caller-7']))}",
        *[f"usage?by={by}&top=100&since={week}" for by in ["group", "caller", "user", "agent"]],
    ]


async def median_ms(admin: Connection, path: str) -> float:
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        await admin.read(with_token(get(f"/api/{path}"), TOKEN))
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


async def search_everything(admin: Connection) -> float:
    """The seconds until a search that matches nothing has looked at every task."""
    started, page = time.perf_counter(), await ask(admin, "tasks?q=nothing")
    while token := page["nextPageToken"]:
        page = await ask(admin, f"tasks?q=nothing&pageToken={token}")
    return time.perf_counter() - started


async def ask(admin: Connection, path: str) -> Json:
    return dict(json.loads(await admin.read(with_token(get(f"/api/{path}"), TOKEN))))


def with_token(request: bytes, token: str) -> bytes:
    return request.replace(b"\r\n", f"\r\nAuthorization: Bearer {token}\r\n".encode(), 1)
