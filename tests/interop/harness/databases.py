"""A store of either kind, as a test sees it from outside the gateway."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from harness.postgres import PROGRAMS, Postgres


class SqliteStore:
    kind = "sqlite"

    def __init__(self, path: Path) -> None:
        self.path, self.location = path, str(path)

    def restore(self, samples: Path) -> None:
        shutil.copy(samples / "sqlite.db", self.path)

    def run(self, statements: str) -> None:
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(statements)

    def number(self, query: str) -> int:
        # A connection that may write would recover the file, which is the gateway's job.
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as connection:
            return int(connection.execute(query).fetchone()[0])

    def format(self) -> int:
        return self.number("PRAGMA user_version")

    def expire_leases(self) -> None:
        """A file has no leases."""


class PostgresStore:
    kind = "postgres"

    def __init__(self, server: Postgres) -> None:
        self.server, self.database = server, server.new_database()
        self.location = server.url(self.database)

    def restore(self, samples: Path) -> None:
        flags = ["-Xq", "--set=ON_ERROR_STOP=1", "--file", samples / "postgres.sql", self.location]
        subprocess.run([PROGRAMS / "psql", *flags], check=True, stdout=subprocess.DEVNULL)

    def drop(self) -> None:
        self.server.sql("postgres", f"DROP DATABASE {self.database} WITH (FORCE)")

    def run(self, statements: str) -> str:
        return self.server.sql(self.database, f"SET search_path = a2a_gateway; {statements}")

    def number(self, query: str) -> int:
        return int(self.run(query))

    def format(self) -> int:
        return self.number("SELECT version FROM format")

    def expire_leases(self) -> None:
        """Saves the 8 s that a dead gateway's tasks wait. No gateway may be running."""
        table = "nodes" if self.format() == 1 else "gateways"
        self.run(f"UPDATE {table} SET status = 'lapsed' WHERE status = 'alive'")


Store = SqliteStore | PostgresStore
