"""The console's tests run twice: on SQLite, and on two nodes that share PostgreSQL."""

import functools
import uuid
from contextlib import ExitStack

import pytest

from harness.postgres import Postgres
from harness.processes import Process, python
from rig.fickle import FickleAgent
from rig.installation import Installation
from rig.staged_agent import StagedAgent


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    """A test for which the store makes no difference can parametrize this with one of them."""
    return request.param


@pytest.fixture(scope="session")
def new_database_url():
    """Gives a new database on one PostgreSQL server, or `None` for SQLite."""
    with ExitStack() as stack:

        @functools.cache
        def server():
            return stack.enter_context(Postgres(fsync="off"))

        def new(store):
            return server().url(server().new_database()) if store == "postgres" else None

        yield new


@pytest.fixture
def install(store, agents, new_database_url, tmp_path_factory):
    """Starts an installation with an empty store, which ends with the test."""
    with ExitStack() as stack:

        def start(settings="", agents=agents, **environment):
            folder, database_url = tmp_path_factory.mktemp(store), new_database_url(store)
            installation = Installation(folder, agents, settings, database_url, **environment)
            return stack.enter_context(installation)

        yield start


@pytest.fixture
def gateway(install):
    """For a test that counts everything, or that restarts or freezes the gateway."""
    return install()


@pytest.fixture(scope="session")
def shared_installation(agents, new_database_url, tmp_path_factory):
    """Gives the one installation for a store and settings, and starts it at its first use."""
    with ExitStack() as stack:

        @functools.cache
        def get(store, settings=""):
            folder, database_url = tmp_path_factory.mktemp(store), new_database_url(store)
            return stack.enter_context(Installation(folder, agents, settings, database_url))

        yield get


@pytest.fixture
def shared(shared_installation, store):
    """A gateway that other tests use too. `own_agent` keeps a test's tasks apart from theirs."""
    return shared_installation(store)


@pytest.fixture
def own_agent(shared, agents):
    """The name of an agent on `shared` that plays the script for this test alone."""
    name = f"agent-{uuid.uuid4().hex[:8]}"
    shared.register(name, agents["echo"])
    return name


@pytest.fixture(scope="session")
def fickle_launcher():
    with Process(python("operations", "rig.fickle_agent")) as launcher:
        yield launcher


@pytest.fixture
def start_fickle(fickle_launcher, tmp_path_factory):
    """Starts an agent that the test can make fail, freeze or die."""
    with ExitStack() as stack:

        def start(**options):
            agent = FickleAgent(fickle_launcher, tmp_path_factory.mktemp("fickle"), **options)
            stack.callback(agent.kill)
            return agent

        yield start


@pytest.fixture
def staged(shared):
    """An agent on `shared` that sends what the test stages. Its name there is `staged.name`."""
    with StagedAgent() as agent:
        shared.register(agent.name, agent.url)
        yield agent
