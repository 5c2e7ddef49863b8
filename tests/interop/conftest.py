"""One gateway in front of every test agent, and one process for each SDK's client."""

import json
from contextlib import ExitStack

import pytest

from harness.client import Client, Driver
from harness.gateway import Gateway
from harness.peers import AGENT_PROGRAMS, CLIENT_PROGRAMS, GRPC_ONLY_AGENT
from harness.processes import Process, prepare_environment


def pytest_configure():
    prepare_environment()


@pytest.fixture(scope="session")
def agents():
    """Each agent's own URL, by the name that the gateway gives it."""
    with ExitStack() as stack:
        programs = {name: stack.enter_context(Process(run)) for name, run in AGENT_PROGRAMS.items()}
        yield {
            f"{name}-{binding}": url
            for name, program in programs.items()
            for binding, url in json.loads(program.expect(r"^(\{.*\})$")).items()
        }


@pytest.fixture(scope="session")
def gateway(agents, tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("gateway"), agents, GRPC_ONLY_AGENT.name) as gateway:
        yield gateway


@pytest.fixture(scope="session")
def client_of():
    """`client_of(peer, url)` gives that peer's client for the agent at a URL."""
    drivers = {}
    with ExitStack() as stack:

        def client_of(peer, url):
            if peer.program not in drivers:
                drivers[peer.program] = stack.enter_context(Driver(CLIENT_PROGRAMS[peer.program]))
            return Client(drivers[peer.program], peer, url)

        yield client_of


@pytest.fixture(scope="session")
def connect(gateway, client_of):
    """`connect(peer, agent_name)` gives that peer's client for an agent behind the gateway."""
    return lambda peer, agent_name: client_of(peer, gateway.url(agent_name))


@pytest.fixture
def client(request, connect):
    """The client of the route that `on_routes` chose."""
    peer, agent = request.param
    return connect(peer, agent.name)
