"""One SDK agent that traces, and a new gateway in front of it for each test."""

import json
import os
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.processes import PATIENCE, TOOLS, Process, prepare_environment, python
from rig.browser import watched_page
from rig.gateway import Gateway
from rig.receivers import Collector, Receiver


def pytest_configure():
    # No span may leave for a collector that the developer's shell names.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    prepare_environment()
    del os.environ["OTEL_SDK_DISABLED"]
    os.environ["PYTHONPATH"] += os.pathsep + str(Path(__file__).parent)


@pytest.fixture(scope="session")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="session")
def agent_urls(collector):
    """The agents of `agents/python_1_0.py`, by binding. They play `agents/script.py`."""
    with Process([*python("operations", "rig.tracing"), collector.url]) as agent:
        yield json.loads(agent.expect(r"^(\{.*\})$"))


@pytest.fixture(scope="session")
def agents(agent_urls):
    """`echo` speaks JSON-RPC. Nothing listens at `away`."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield {"echo": agent_urls["jsonrpc"], "away": away}


@pytest.fixture
def gateway(agents, tmp_path):
    with Gateway(tmp_path, agents) as gateway:
        yield gateway


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=TOOLS / "servers/browser", args=quiet)


@pytest.fixture
def page(browser, request):
    """Set SCREENSHOTS to a folder to keep each test's last view."""
    with watched_page(browser) as page:
        yield page
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
