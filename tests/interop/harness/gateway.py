"""The gateway under test, run as an operator runs it."""

import os
from pathlib import Path

from harness.processes import ROOT, Process

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BINARY = Path(os.environ.get("A2A_GATEWAY_BIN") or TARGET / "debug/a2a-gateway").resolve()


class Gateway(Process):
    """Serves `agents`, a map from name to URL, with its settings and store in `folder`."""

    def __init__(self, folder, agents, default_agent, more_settings=""):
        settings = ['store = "gateway.db"', f'default_agent = "{default_agent}"']
        settings += [f'[agents.{name}]\nurl = "{url}"' for name, url in agents.items()]
        config = folder / "gateway.toml"
        config.write_text("\n".join([*settings, more_settings]))
        ports = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
        super().__init__([BINARY, "serve", "--config", config, *ports])

    def __enter__(self):
        try:
            self.origin = self.expect(r"listening on (https?://127\.0\.0\.1:\d+)")
            self.address = self.origin.partition("://")[2]
        except BaseException:
            self.__exit__()
            raise
        return self

    def url(self, agent):
        return f"{self.origin}/{agent}"
