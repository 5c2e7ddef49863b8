"""An empty store of either kind, and the space that it takes."""

import asyncio
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from harness.postgres import Postgres

StoreKind = Literal["SQLite", "PostgreSQL"]
STORE_KINDS: list[StoreKind] = ["SQLite", "PostgreSQL"]


class SqliteStore:
    def __init__(self, folder: Path) -> None:
        self.address = str(folder / "tasks.db")

    async def live_bytes(self) -> int:
        """The pages in use. The next tasks would fill the free ones."""
        query = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        with closing(sqlite3.connect(self.address)) as database:
            return int(database.execute(query).fetchone()[0])


class PostgresStore:
    DATABASE = "postgres"

    def __init__(self, server: Postgres) -> None:
        self.port: int = server.port
        self.address: str = server.url(self.DATABASE)
        self._server = server

    def address_through(self, port: int) -> str:
        return self.address.replace(f":{self.port}/", f":{port}/")

    async def sql(self, statement: str) -> str:
        return str(await asyncio.to_thread(self._server.sql, self.DATABASE, statement))

    async def table_bytes(self) -> int:
        """The gateway's tables with their indexes, as they are on disk."""
        query = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relkind = 'r' AND relnamespace = 'a2a_gateway'::regnamespace"""
        return int(await self.sql(query))

    async def live_bytes(self) -> int:
        await self.sql("VACUUM FULL")
        return await self.table_bytes()


@contextmanager
def new_sqlite() -> Iterator[SqliteStore]:
    with tempfile.TemporaryDirectory(prefix="a2a-store-") as folder:
        yield SqliteStore(Path(folder))


@contextmanager
def new_postgres() -> Iterator[PostgresStore]:
    with Postgres(log_min_messages="panic") as server:
        yield PostgresStore(server)


@contextmanager
def new_store(kind: StoreKind) -> Iterator[SqliteStore | PostgresStore]:
    with new_sqlite() if kind == "SQLite" else new_postgres() as store:
        yield store
