"""The tutorial's commands, pasted into one shell as written, but on free ports.

A `text` block holds lines that the `sh` block before it must print.
"""

import os
import re
import signal
import socket
import subprocess
from contextlib import suppress

import pytest

from harness.gateway import BINARY
from harness.processes import ROOT, TOOLS, free_port, wait_for

# The servers that a block may start in the background, and the port of each on the page.
SERVERS = {"a2a-gateway serve": "8080", "python agent.py": "9999"}

# Stands in for the page's `pip install`. The suite has the two SDKs in separate environments.
PYTHON = f"""#!/bin/sh
case $1 in mcp_*) environment=bridges ;; *) environment=sdk-1.0 ;; esac
exec "{TOOLS}/$environment/bin/python" "$@"
"""


def steps(page):
    """Each block of commands on a page, with the lines that it must print."""
    text = (ROOT / "docs" / page).read_text()
    found = []
    for language, body in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "sh":
            found.append((body, []))
        elif language == "text":
            found[-1][1].extend(body.splitlines())
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Terminal:
    """One shell in an empty folder, which keeps its variables and its background jobs."""

    def __init__(self, folder):
        self.ports = {port: free_port() for port in ["8080", "8081", "9999"]}
        self.transcript = folder / "transcript"
        (folder / "bin").mkdir()
        (folder / "bin/a2a-gateway").symlink_to(BINARY)
        (folder / "bin/python").write_text(PYTHON)
        (folder / "bin/python").chmod(0o755)
        (folder / "work").mkdir()
        variables = {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "A2A_GATEWAY_LISTEN": f"127.0.0.1:{self.ports['8080']}",
            "A2A_GATEWAY_ADMIN_LISTEN": f"127.0.0.1:{self.ports['8081']}",
            "A2A_GATEWAY_ADMIN_URL": f"http://127.0.0.1:{self.ports['8081']}",
        }
        with self.transcript.open("w") as output:
            self.shell = subprocess.Popen(
                ["bash"],
                cwd=folder / "work",
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                text=True,
                start_new_session=True,
            )

    def paste(self, commands):
        """Runs the commands, waits for any server that they start, and returns their output."""
        start = self.transcript.stat().st_size
        ports = rf"\b({'|'.join(self.ports)})\b"
        script = re.sub(ports, lambda port: str(self.ports[port[0]]), commands)
        print(script, 'echo "[exit $?]"', file=self.shell.stdin, flush=True)

        def finished():
            output = self.transcript.read_bytes()[start:].decode(errors="replace")
            return re.search(r"(.*)\[exit (\d+)\]", output, re.DOTALL)

        output, status = wait_for(finished, commands).groups()
        assert status == "0", f"{commands}\n{output}"
        for server, port in SERVERS.items():
            if server in commands:
                wait_for(lambda port=port: is_listening(self.ports[port]), server)
        return output

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.communicate()


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.close()


def test_the_tutorial_and_the_failed_task_that_it_leads_to(terminal):
    *tutorial, stop = steps("tutorial.md")
    checked = 0
    for commands, expected in [*tutorial, *steps("troubleshooting.md"), stop]:
        if "pip install" in commands:
            continue
        output = terminal.paste(commands)
        for line in expected:
            assert line in output, commands
        checked += bool(expected)

    assert checked >= 7, "a step has lost the output that it must print"
    for port in terminal.ports.values():
        wait_for(lambda port=port: not is_listening(port), "the servers to stop")
