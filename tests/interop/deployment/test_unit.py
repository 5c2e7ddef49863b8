"""The systemd unit: systemd's own checks, and the gateway on the unit's command line."""

import re

from harness.deployment import DEPLOY, STATE, output, run, summarize
from harness.gateway import BINARY
from harness.processes import TOOLS

ANALYZE = TOOLS / "servers/systemd-analyze"
UNIT = DEPLOY / "systemd/a2a-gateway.service"
INSTALLED = "/usr/local/bin/a2a-gateway"


def first(key):
    return re.search(rf"^{key}=(.*)", UNIT.read_text(), re.M)[1]


def arguments(key):
    program, *arguments = first(key).split()
    assert program == INSTALLED
    return arguments


def start_service(start):
    assert first("WorkingDirectory") == f"/var/lib/{first('StateDirectory')}" == STATE
    settings = (DEPLOY / "systemd/gateway.toml").read_text()
    return start(arguments("ExecStart"), {"gateway.toml": settings})


def test_systemd_has_no_complaint(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace(INSTALLED, str(BINARY)))
    ended = run(ANALYZE, "verify", "--man=no", "--recursive-errors=no", unit)
    # An unknown key is only a warning.
    assert (ended.returncode, UNIT.name in ended.stderr) == (0, False), ended.stderr


def test_its_exposure_is_at_most_1_5_of_10():
    output(ANALYZE, "security", "--offline=true", "--threshold=15", UNIT)


def test_a_task_outlives_a_restart(start, command):
    host = start_service(start)
    task = summarize(command, host.origin)
    host.stop()
    assert command.json("get", host.start().origin, task)["id"] == task


def test_a_reload_stops_at_a_bad_file(start):
    host = start_service(start)
    check = host.command(arguments("ExecReload"))
    output(*check)
    (host.settings / "gateway.toml").write_text("retension = '1d'")
    assert run(*check).returncode == 1
