"""Starts each agent, its gateway and each client when a test first needs it."""

from contextlib import ExitStack
from functools import cache

import pytest

from harness.frameworks import Address, Program, read_line
from harness.gateway import Gateway


@pytest.fixture(scope="session")
def running():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def start(running, tmp_path_factory):
    """`start(program)` gives a new process of a program, which has the scripted model."""
    home = tmp_path_factory.mktemp("home")
    model = read_line(running(Program("model", "sdk-1.0").start(home)), "model")["model"]
    return lambda program: running(program.start(home, model_url=model))


@pytest.fixture(scope="session")
def direct(start):
    """`direct(agent)` gives the agent's own address."""
    return cache(lambda agent: Address(**read_line(start(agent.program), "url")))


@pytest.fixture(scope="session")
def behind_gateway(direct, running, tmp_path_factory):
    """`behind_gateway(agent)` gives the agent's address on a gateway that knows only its URL."""

    @cache
    def behind_gateway(agent, agent_settings=""):
        folder, name = tmp_path_factory.mktemp(agent.name), agent.framework
        url = running(Gateway(folder, {name: direct(agent).url}, name, agent_settings)).url(name)
        return Address(url, f"{url}/.well-known/agent-card.json")

    return behind_gateway
