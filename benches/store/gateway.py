"""The gateway under measurement, with its agent, and what the kernel says of its process."""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from .agent import Agent
from .answers import Answer
from .client import AGENT, Connection, connect, get, on_connections
from .report import KIB


class Gateway(NamedTuple):
    pid: int
    port: int
    admin_port: int
    agent: Agent
    seconds_to_ready: float

    async def finish_tasks(self, answer: Answer, count: int) -> list[str]:
        """Runs that many tasks to their end, and returns their ids."""
        prompt = self.agent.prompt_for(answer)

        async def send(client: Connection) -> str:
            return str((await client.send(prompt))["id"])

        return await on_connections(self.port, min(count, 32), count, send)

    def resident_bytes(self) -> int:
        return self._status("VmRSS")

    def peak_bytes(self) -> int:
        return self._status("VmHWM")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = map(int, fields[11:13])
        return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")

    async def wait_until_idle(self) -> None:
        """Returns after a second in which the gateway has used almost no CPU."""
        while True:
            before = self.cpu_seconds()
            await asyncio.sleep(1)
            if self.cpu_seconds() - before < 0.025:
                return

    def _status(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * KIB


@asynccontextmanager
async def run_gateway(binary: Path, store: str, *settings: str) -> AsyncIterator[Gateway]:
    """Each setting is a line of TOML. Paths in it are relative to a temporary folder.

    `{agent_url}` in a setting stands for the agent's address.
    """
    with tempfile.TemporaryDirectory(prefix="a2a-gateway-") as folder:
        async with Agent().serving() as agent:
            config = Path(folder, "gateway.toml")
            lines = [f"store = '{store}'", f"agents.{AGENT}.url = '{agent.url}'", *settings]
            config.write_text("\n".join(lines).replace("{agent_url}", agent.url))
            started = time.monotonic()
            process = await asyncio.create_subprocess_exec(
                binary.resolve(),
                *["serve", f"--config={config}"],
                *["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"],
                stdout=asyncio.subprocess.PIPE,
                env={"RUST_LOG": "error", **os.environ},
            )
            try:
                port = await announced_port(process, b"listening")
                admin_port = await announced_port(process, b"admin")
                async with connect(port) as connection:
                    await connection.read(get("/readyz"))
                yield Gateway(process.pid, port, admin_port, agent, time.monotonic() - started)
            finally:
                if process.returncode is None:
                    process.terminate()
                await process.wait()


async def announced_port(process: asyncio.subprocess.Process, listener: bytes) -> int:
    assert process.stdout
    async for line in process.stdout:
        if found := re.search(listener + rb" on http://127\.0\.0\.1:(\d+)", line):
            return int(found[1])
    raise RuntimeError("the gateway did not start")
