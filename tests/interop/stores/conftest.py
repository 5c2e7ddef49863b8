"""One PostgreSQL and one S3 server, and for each test a new store and place for files."""

import os
from contextlib import ExitStack
from uuid import uuid4

import pytest

from harness.cluster import Cluster
from harness.databases import PostgresStore, SqliteStore
from harness.files import InBucket, InFolder, InStore
from harness.postgres import Postgres
from harness.s3 import S3
from harness.stores import AGENT_PORT
from harness.witness import Witness

# They need the released binary, so only `scripts/test upgrade` runs them.
collect_ignore = ["upgrade"]


@pytest.fixture(scope="session")
def postgres():
    # These tests kill gateways and never the server, so it need not sync.
    with Postgres(fsync="off") as postgres:
        yield postgres


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def warm_s3_up(request):
    """SeaweedFS needs 15 s before it takes writes, and other tests can run meanwhile."""
    if any("s3" in item.name for item in request.session.items):
        request.getfixturevalue("s3_server")


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The gateways that the test starts have this server's address and keys, and no others."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    s3_server.wait_until_it_takes_writes()
    return s3_server


@pytest.fixture
def new_store(request, tmp_path):
    def new_store(kind):
        if kind == "sqlite":
            return SqliteStore(tmp_path / f"{uuid4().hex}.db")
        store = PostgresStore(request.getfixturevalue("postgres"))
        # Files that have not reached the disk yet are much quicker to delete.
        request.addfinalizer(store.drop)
        return store

    return new_store


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, new_store):
    return new_store(request.param)


@pytest.fixture(params=["store", "folder", "s3"])
def place(request, store, tmp_path):
    """Where the files of `store` go."""
    if request.param == "store":
        return InStore(store)
    if request.param == "folder":
        return InFolder(tmp_path / "files")
    return InBucket(request.getfixturevalue("s3"), uuid4().hex)


@pytest.fixture
def witness():
    with Witness() as witness:
        yield witness


@pytest.fixture
def sample_witness():
    """The agent at the address that the samples' tasks remember."""
    with Witness(AGENT_PORT) as witness:
        yield witness


@pytest.fixture
def cluster_on(tmp_path_factory):
    """`cluster_on(store, agent, *settings)` gives a cluster that has no nodes yet."""
    with ExitStack() as stack:

        def cluster_on(store, agent, *settings):
            cluster = Cluster(tmp_path_factory.mktemp("cluster"), store.location, agent)
            cluster.add_settings(*settings)
            return stack.enter_context(cluster)

        yield cluster_on


@pytest.fixture
def serve(cluster_on):
    """`serve(store, agent, *settings)` gives one gateway that is ready."""
    return lambda *arguments: cluster_on(*arguments).nodes(1)[0]
