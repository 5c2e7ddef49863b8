"""A PostgreSQL server for these tests, and hosts that stop when a test ends."""

from contextlib import ExitStack
from uuid import uuid4

import pytest

from harness.command import Command
from harness.deployment import Host
from harness.postgres import Postgres

ANY_PORT = dict.fromkeys(
    ["0.0.0.0:8080", "0.0.0.0:8081", "127.0.0.1:8080", "127.0.0.1:8081"], "127.0.0.1:0"
)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def start(tmp_path):
    """Starts a gateway. Unless `addresses` says otherwise, it picks its own ports."""
    with ExitStack() as stack:

        def start(arguments, files, environment=(), addresses=()):
            addresses = ANY_PORT | dict(addresses)
            host = Host(tmp_path / uuid4().hex, arguments, files, dict(environment), addresses)
            return stack.enter_context(host).start()

        yield start
