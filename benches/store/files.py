"""Peak memory while an agent streams a large file, and a client then downloads it by its link."""

import hashlib
from functools import partial
from urllib.parse import urlsplit

from .answers import File, completed_parts
from .client import AGENT, connect, get
from .gateway import run_gateway
from .report import MIB, Case, Figure, Options
from .stores import StoreKind, new_store

MEBIBYTES = {1: 100, 10: 1024}
GOAL = 200 * MIB

PLACES: list[tuple[str, StoreKind, str]] = [
    ("SQLite", "SQLite", ""),
    ("PostgreSQL", "PostgreSQL", ""),
    ("a folder", "SQLite", "files = 'files'"),
]


def cases(options: Options) -> list[Case]:
    return [
        Case(
            f"peak memory for a file of {MEBIBYTES[1]} MiB, in {place}",
            f"{GOAL // MIB} MiB",
            partial(measure, options, kind, setting),
        )
        for place, kind, setting in PLACES
    ]


async def measure(options: Options, kind: StoreKind, setting: str, scale: int) -> Figure:
    file = File(MEBIBYTES[scale])
    sent, received = hashlib.sha256(), hashlib.sha256()
    for chunk in file.chunks():
        sent.update(chunk)
    links = f"agents.{AGENT}.inline_limit = '1MiB'"
    with new_store(kind) as store:
        async with (
            run_gateway(options.gateway, store.address, links, setting) as gateway,
            connect(gateway.port) as client,
        ):
            [part] = completed_parts(await client.send(gateway.agent.prompt_for(file)))
            link = urlsplit(part["url"])
            async for data in client.body(get(f"{link.path}?{link.query}")):
                received.update(data)
            peak = gateway.peak_bytes()
    assert received.digest() == sent.digest(), "the download differs"
    return Figure(f"{peak / MIB:,.0f} MiB", peak < GOAL)
