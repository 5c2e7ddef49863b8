"""The gateway's client commands, run as a user runs them."""

import json
import os
import pty
import subprocess
from contextlib import contextmanager, suppress

from harness.gateway import BINARY
from harness.processes import PATIENCE

COMPLETED, FAILED, USAGE, NEEDS_INPUT, UNREACHABLE, REFUSED, DENIED, CANNOT_WRITE = range(8)
TIMED_OUT, INTERRUPTED, CLOSED_PIPE = 124, 130, 141


class Command:
    """Runs the binary in `folder`, with none of the caller's own credentials."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if "A2A_" not in name}

    @contextmanager
    def start(self, *arguments, **streams):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
        with subprocess.Popen(
            [BINARY, *arguments], cwd=self.folder, env=self.env, **pipes
        ) as child:
            try:
                yield child
            finally:
                child.kill()

    def run(self, *arguments, stdin=b"", code=COMPLETED):
        """Checks the exit code, and returns stdout and stderr."""
        with self.start(*arguments) as child:
            out, err = (text.decode() for text in child.communicate(stdin, PATIENCE))
        assert child.returncode == code, (out, err)
        return out, err

    def out(self, *arguments, **options):
        return self.run(*arguments, **options)[0]

    def err(self, *arguments, code, **options):
        """What a command says that has no answer."""
        out, err = self.run(*arguments, code=code, **options)
        assert out == ""
        return err

    def json(self, *arguments, **options):
        return json.loads(self.out(*arguments, "--json", **options))

    def on_terminal(self, *arguments):
        """All that the command writes to a terminal."""
        screen, device = pty.openpty()
        shown = b""
        with self.start(*arguments, stdout=device, stderr=device), open(screen, "rb", 0) as reader:
            os.close(device)
            # Linux reports the end of a terminal's output as an error.
            with suppress(OSError):
                while chunk := reader.read(4096):
                    shown += chunk
        return shown.decode().replace("\r\n", "\n")


def read_until(stream, text):
    """Reads lines until one holds `text`, and returns them all."""
    lines = ""
    while text not in lines:
        line = stream.readline().decode()
        assert line, f"the output ended without {text!r}: {lines}"
        lines += line
    return lines
