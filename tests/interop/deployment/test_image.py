"""The Dockerfile, as far as it can be tested without a container engine."""

import tomllib

from harness.deployment import DEPLOY, IMAGE_COMMAND, assert_needs_a_key, summarize
from harness.processes import ROOT

PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]


def test_the_build_context_is_the_crate_and_nothing_else():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    first, *exceptions = [line for line in lines if not line.startswith("#")]
    assert first == "*"
    crate = ["/Cargo.toml", "/Cargo.lock", *PACKAGE["include"]]
    assert sorted(exceptions) == sorted(f"!{path}" for path in crate)


def test_it_builds_with_the_rust_that_the_crate_asks_for():
    assert f"FROM rust:{PACKAGE['rust-version']}-" in (DEPLOY / "Dockerfile").read_text()


def test_its_command_serves_and_keeps_tasks_in_the_working_directory(start, command):
    settings = "auth.keys = [{ caller = 'billing', key = '${KEY}' }]"
    host = start(IMAGE_COMMAND, {"gateway.toml": settings}, {"KEY": "billing-key"})
    assert_needs_a_key(command, host.origin)
    summarize(command, host.origin, "--api-key=billing-key")
    assert (host.state / "a2a-gateway.db").exists()
