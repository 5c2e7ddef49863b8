"""The Compose file as Compose resolves it, with each service run as a process."""

import json
import os
from pathlib import Path

import pytest

from harness.deployment import (
    DEPLOY,
    IMAGE_COMMAND,
    assert_needs_a_key,
    output,
    run,
    status,
    summarize,
    swap,
)
from harness.nginx import nginx
from harness.postgres import PASSWORD
from harness.processes import TOOLS, free_port

COMPOSE = [TOOLS / "servers/docker-compose/docker-compose", "--env-file", os.devnull]
CONFIG = [*COMPOSE, "--file", DEPLOY / "compose/compose.yaml", "config", "--format=json"]
SECRETS = {
    "ADMIN_TOKEN": "admin-token",
    "AGENT_KEY": "agent-key",
    "API_KEY": "client-key",
    "POSTGRES_PASSWORD": PASSWORD,
}
KEY = f"--api-key={SECRETS['API_KEY']}"


@pytest.fixture(scope="module")
def services():
    return json.loads(output(*CONFIG, env=SECRETS))["services"]


def mounted(service):
    return {Path(it["target"]).name: Path(it["source"]).read_text() for it in service["volumes"]}


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    ended = run(*CONFIG, env=SECRETS | {name: ""})
    assert ended.returncode != 0
    assert name in ended.stderr


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_stack_serves_every_binding_and_outlives_a_gateway(
    services, postgres, start, command, tmp_path
):
    def up(name, addresses=()):
        service = services[name]
        host = start(IMAGE_COMMAND, mounted(service), service["environment"], addresses)
        _, _, *health_check, url = service["healthcheck"]["test"]
        command.run(*health_check, swap(url, {"http://127.0.0.1:8080": host.origin}))
        return host

    database = services["postgres"]["environment"]["POSTGRES_DB"]
    postgres.sql("postgres", f"CREATE DATABASE {database}")
    agent, port = up("agent"), free_port()
    front = f"http://127.0.0.1:{port}"
    addresses = {
        "http://agent:8080": agent.origin,
        "postgres:5432": f"127.0.0.1:{postgres.port}",
        "127.0.0.1:8080": f"127.0.0.1:{port}",
    }
    gateways = {name: up(name, addresses) for name in ["gateway-1", "gateway-2"]}
    site = {f"{name}:8080": it.origin.removeprefix("http://") for name, it in gateways.items()}
    # With no names left there is nothing to ask Docker's name server.
    site |= {"listen 8080": f"listen 127.0.0.1:{port}", "resolver 127": "#", " resolve ": " "}

    with nginx(tmp_path, port, swap(mounted(services["proxy"])["default.conf"], site)):
        assert_needs_a_key(command, front)
        assert_needs_a_key(command, agent.origin, KEY)
        bindings = [f"--binding={binding}" for binding in ["jsonrpc", "rest", "grpc"]]
        tasks = [summarize(command, front, KEY, binding) for binding in bindings]

        for gateway in gateways.values():
            assert status(f"{gateway.admin}/api/dead-letters") == 401
            assert status(f"{gateway.admin}/api/dead-letters", SECRETS["ADMIN_TOKEN"]) == 200

        gateways["gateway-1"].stop()
        for binding in bindings:
            for task in [*tasks, summarize(command, front, KEY, binding)]:
                assert command.json("get", front, task, KEY, binding)["id"] == task
