"""The README's commands, as written, but on free ports."""

import re
import shlex
import subprocess
from contextlib import contextmanager

from harness.gateway import BINARY
from harness.processes import PATIENCE, ROOT, Process

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
[RUN], [TEST], [CURL], CLIENT, [FRONT] = (block.splitlines() for block in BLOCKS)


@contextmanager
def serving(command, store):
    arguments = shlex.split(command[command.index("serve") :])
    ports = ["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]
    with Process([BINARY, *arguments, *ports, f"--store={store}"]) as gateway:
        yield gateway.expect(r"listening on (\S+)")


def output(command, url):
    command = re.sub("^a2a-gateway", shlex.quote(str(BINARY)), command)
    command = command.replace("http://127.0.0.1:8080", url)
    return subprocess.check_output(command, shell=True, text=True, timeout=PATIENCE)


def test_the_test_command_is_the_one_that_ci_runs():
    assert TEST in (ROOT / ".ci/run").read_text()


def test_the_first_run(tmp_path):
    with serving(RUN, tmp_path / "demo.db") as demo:
        assert "TASK_STATE_COMPLETED" in output(CURL, demo)
        card, review, tasks = (output(command, demo) for command in CLIENT)
        assert "skill review" in card
        assert "mutable-default" in review
        assert tasks.count("completed") == 2

        with serving(FRONT.replace("http://127.0.0.1:9999", demo), tmp_path / "front.db") as front:
            assert output(CLIENT[1].replace("/demo", "/review"), front) == review
