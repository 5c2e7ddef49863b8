"""One PostgreSQL server for these tests, and for each a new database, agent and cluster."""

import pytest

from harness.cluster import Cluster
from harness.postgres import Postgres
from harness.witness import Witness


@pytest.fixture(scope="session")
def postgres():
    # Gateways have to overrule the first, or a crash of the server would lose their commits.
    with Postgres(synchronous_commit="off", wal_writer_delay="10s") as postgres:
        yield postgres


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def witness():
    with Witness() as witness:
        yield witness


@pytest.fixture
def cluster(tmp_path, postgres, database, witness):
    with Cluster(tmp_path, postgres.url(database), witness) as cluster:
        yield cluster
