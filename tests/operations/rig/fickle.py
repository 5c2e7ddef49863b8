"""A test's side of an agent of `fickle_agent.py`."""

import json
import os
import signal


class FickleAgent:
    """`launcher` is the process of `fickle_agent.py`."""

    def __init__(self, launcher, folder, binding="jsonrpc", certificate=None):
        self.folder = folder
        self.behave("ok")
        (folder / "runs").touch()
        order = {"binding": binding, "folder": folder, "certificate": certificate}
        print(json.dumps(order, default=str), file=launcher.child.stdin, flush=True)
        pid, self.url = launcher.expect(r"^agent (.*)").split()
        self.pid = int(pid)

    def behave(self, mode):
        # By renaming, so that the agent never reads an empty file.
        (self.folder / "next-mode").write_text(mode)
        (self.folder / "next-mode").replace(self.folder / "mode")

    def runs(self):
        """The texts of the messages that it has had, in order."""
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]

    def freeze(self):
        os.kill(self.pid, signal.SIGSTOP)

    def kill(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.pid = None
