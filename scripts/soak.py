"""Runs mixed traffic through a gateway on SQLite, and fails unless what it holds levels off.

    .tools/sdk-1.0/bin/python scripts/soak.py target/release/a2a-gateway

Clients and agents are the official SDK's, on all three bindings. It reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import os
import random
import socket
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path
from typing import NamedTuple, cast
from uuid import uuid4

import grpc
import httpx
from a2a import types
from a2a.client import Client, ClientConfig, create_client
from a2a.helpers import new_text_message

SUITE = Path(__file__).resolve().parents[1] / "tests/interop"
BINDINGS = {"jsonrpc": "JSONRPC", "rest": "HTTP+JSON", "grpc": "GRPC"}
MIB = 1 << 20

# Seconds.
RETENTION = 60
RESTART_EVERY = 60
RECOVERY = 20
PATIENCE = 60
SAMPLE_EVERY = 5


class Sample(NamedTuple):
    memory_mib: float
    descriptors: float
    store_mib: float


# A figure has levelled off if it grows by no more than a tenth, or than this.
NOISE = Sample(memory_mib=2, descriptors=8, store_mib=1)


class Agent:
    """The suite's SDK agent. It keeps its tasks in memory, so a restart loses them."""

    def __init__(self, binding: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.binding, self.port = binding, probe.getsockname()[1]
        self.shaky_until = 0.0

    async def start(self) -> None:
        command = ["-m", "agents.lone", f"--binding={self.binding}", f"--port={self.port}"]
        self.process, _ = await launch(sys.executable, *command, folder=SUITE)

    async def stop(self) -> None:
        await end(self.process)

    async def restart(self) -> None:
        self.shaky_until = float("inf")
        await self.stop()
        await self.start()
        self.shaky_until = time.monotonic() + RECOVERY


class Route(NamedTuple):
    """A way to an agent, by a client that waits and by one that streams."""

    agent: Agent
    waiting: Client
    streaming: Client


class Traffic:
    """Each scenario plays a part of tests/interop/agents/script.py."""

    def __init__(self, port: int, webhook: str) -> None:
        self.port, self.webhook = port, webhook
        self.outcomes: Counter[str] = Counter()
        self.scenarios: list[Callable[[Route], Awaitable[None]]] = [
            *(self.send, self.stream, self.follow_up, self.abandon),
            *(self.cancel, self.notify, self.disconnect, self.break_off),
        ]

    async def play(self, route: Route) -> None:
        scenario, began = random.choice(self.scenarios), time.monotonic()
        try:
            await asyncio.wait_for(scenario(route), PATIENCE)
            self.outcomes[scenario.__name__] += 1
        except Exception as error:
            is_excused = began < route.agent.shaky_until
            self.outcomes["hit by a restart" if is_excused else "failed"] += 1
            if not is_excused:
                print(f"{scenario.__name__} to {route.agent.binding}: {error!r}", file=sys.stderr)

    async def send(self, route: Route) -> None:
        text = "x" * random.choices([100, 4_000, 200_000], [60, 35, 5])[0]
        task = await ask(route.waiting, request(text), "COMPLETED")
        stored = await route.waiting.get_task(types.GetTaskRequest(id=task.id))
        assert stored.artifacts[0].parts[0].text == text
        await route.waiting.list_tasks(types.ListTasksRequest(page_size=5, history_length=0))

    async def stream(self, route: Route) -> None:
        events = [event async for event in route.streaming.send_message(request("count"))]
        expect(events[-1].status_update.status, "COMPLETED")

    async def follow_up(self, route: Route) -> None:
        answer = request("Oslo")
        answer.message.task_id = (await ask(route.waiting, request("ask"), "INPUT_REQUIRED")).id
        await ask(route.waiting, answer, "COMPLETED")

    async def abandon(self, route: Route) -> None:
        await ask(route.waiting, request("ask"), "INPUT_REQUIRED")

    async def cancel(self, route: Route) -> None:
        task_id = await hold_and_leave(route, uuid4().hex)
        task = await route.waiting.cancel_task(types.CancelTaskRequest(id=task_id))
        expect(task.status, "CANCELED")

    async def notify(self, route: Route) -> None:
        notifying = request("count")
        notifying.configuration.task_push_notification_config.url = self.webhook
        await ask(route.waiting, notifying, "COMPLETED")

    async def disconnect(self, route: Route) -> None:
        key = uuid4().hex
        task_id = await hold_and_leave(route, key)
        events = route.streaming.subscribe(types.SubscribeToTaskRequest(id=task_id))
        await anext(events)
        await ask(route.waiting, request(f"release {key}"), "COMPLETED")
        expect([event async for event in events][-1].status_update.status, "COMPLETED")

    async def break_off(self, route: Route) -> None:
        """Hangs up in the middle of a large body."""
        _, writer = await asyncio.open_connection("127.0.0.1", self.port)
        head = f"POST /{route.agent.binding} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {MIB}"
        writer.write(f"{head}\r\n\r\n".encode() + b" " * 100_000)
        writer.close()
        await writer.wait_closed()


def request(text: str) -> types.SendMessageRequest:
    return types.SendMessageRequest(message=new_text_message(text, role=types.Role.ROLE_USER))


def expect(status: types.TaskStatus, state: str) -> None:
    assert types.TaskState.Name(status.state) == f"TASK_STATE_{state}", status


async def ask(client: Client, sent: types.SendMessageRequest, state: str) -> types.Task:
    [answer] = [event async for event in client.send_message(sent)]
    expect(answer.task.status, state)
    return answer.task


async def hold_and_leave(route: Route, key: str) -> str:
    """Starts a task that waits for `release`, and drops its stream at the first chunk."""
    stream = route.streaming.send_message(request(f"hold {key}"))
    async with aclosing(cast("AsyncGenerator[types.StreamResponse]", stream)) as events:
        async for event in events:
            if event.HasField("artifact_update") or event.task.artifacts:
                return event.artifact_update.task_id or event.task.id
    raise AssertionError("the stream ended before its first chunk")


async def launch(*command: str, folder: Path) -> tuple[asyncio.subprocess.Process, str]:
    """Starts a server, and returns it with the URL that ends its first line."""
    process = await asyncio.create_subprocess_exec(
        *command, cwd=folder, stdout=asyncio.subprocess.PIPE
    )
    assert process.stdout
    return process, (await process.stdout.readline()).split()[-1].decode()


async def end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()


async def connect(url: str, agents: list[Agent], stack: AsyncExitStack) -> list[Route]:
    async def client(agent: Agent, binding: str, streaming: bool) -> Client:
        config = ClientConfig(
            streaming=streaming,
            supported_protocol_bindings=[binding],
            httpx_client=httpx.AsyncClient(timeout=PATIENCE, trust_env=False),
            grpc_channel_factory=grpc.aio.insecure_channel,
        )
        made = await create_client(f"{url}/{agent.binding}", config)
        return await stack.enter_async_context(made)

    return [
        Route(agent, await client(agent, binding, False), await client(agent, binding, True))
        for agent in agents
        for binding in BINDINGS.values()
    ]


async def receive_webhooks(outcomes: Counter[str], listener: socket.socket) -> asyncio.Server:
    """Turns one notification in twenty away, so that it is retried."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            status = random.choices([204, 503], [19, 1])[0]
            outcomes["notifications"] += status == 204
            writer.write(f"HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n".encode())
        writer.close()

    return await asyncio.start_server(answer, sock=listener)


def sample(pid: int, folder: Path) -> Sample:
    process = Path(f"/proc/{pid}")
    pages = int((process / "statm").read_text().split()[1])
    return Sample(
        memory_mib=pages * os.sysconf("SC_PAGE_SIZE") / MIB,
        descriptors=len(os.listdir(process / "fd")),
        store_mib=sum(file.stat().st_size for file in folder.glob("tasks.db*")) / MIB,
    )


async def every(seconds: float, act: Callable[[], Awaitable[object]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await act()


async def soak(
    binary: Path, minutes: float, rate: float, folder: Path
) -> tuple[list[Sample], Counter[str]]:
    async with AsyncExitStack() as stack:
        agents = [Agent(binding) for binding in BINDINGS]
        settings = f"store = 'tasks.db'\nretention = '{RETENTION}s'\npush.allow = ['127.0.0.1']\n"
        for agent in agents:
            await agent.start()
            stack.push_async_callback(agent.stop)
            settings += f"[agents.{agent.binding}]\nurl = 'http://127.0.0.1:{agent.port}'\n"
            settings += f"timeout = '{PATIENCE}s'\n"
        (folder / "gateway.toml").write_text(settings)
        flags = ["--config=gateway.toml", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]
        gateway, url = await launch(str(binary), "serve", *flags, folder=folder)
        stack.push_async_callback(end, gateway)

        receiver = socket.create_server(("127.0.0.1", 0))
        webhook = f"http://127.0.0.1:{receiver.getsockname()[1]}"
        traffic = Traffic(int(url.rpartition(":")[2]), webhook)
        stack.callback((await receive_webhooks(traffic.outcomes, receiver)).close)
        routes, samples = await connect(url, agents, stack), []

        async with asyncio.TaskGroup() as group:

            async def play() -> None:
                group.create_task(traffic.play(random.choice(routes)))

            async def restart() -> None:
                agents.append(agents.pop(0))
                await agents[0].restart()
                traffic.outcomes["agent restarts"] += 1

            loops = [every(1 / rate, play), every(RESTART_EVERY, restart)]
            running = [group.create_task(loop) for loop in loops]
            start = time.monotonic()
            while (elapsed := time.monotonic() - start) < minutes * 60:
                await asyncio.sleep(SAMPLE_EVERY)
                samples.append(sample(gateway.pid, folder))
                print(f"{elapsed:.0f} s:", *(f"{it:.1f}" for it in samples[-1]), flush=True)
            for loop in running:
                loop.cancel()
        return samples, traffic.outcomes


def median(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median, zip(*samples, strict=True)))


def judge(samples: list[Sample], outcomes: Counter[str]) -> list[str]:
    """Compares the last fifth of the run with the middle one. The first is the warm-up."""
    fifth = max(len(samples) // 5, 1)
    first, middle, last = (median(samples[start:][:fifth]) for start in (0, 2 * fifth, -fifth))
    print(*(f"{name}: {count}" for name, count in sorted(outcomes.items())), sep="\n")
    faults = [f"{outcomes['failed']} scenarios failed"] if outcomes["failed"] else []
    for name, early, before, after, noise in zip(
        Sample._fields, first, middle, last, NOISE, strict=True
    ):
        print(f"{name}: first {early:.1f}, middle {before:.1f}, last {after:.1f}")
        if after - before > max(before / 10, noise):
            faults.append(f"{name} did not level off")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("binary", type=Path, help="the gateway")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=5, help="scenarios a second")
    options = parser.parse_args()
    os.environ.update(no_proxy="*", OTEL_INSTRUMENTATION_A2A_SDK_ENABLED="false")
    with tempfile.TemporaryDirectory() as folder:
        run = soak(options.binary.resolve(), options.minutes, options.rate, Path(folder))
        faults = judge(*asyncio.run(run))
    sys.exit("; ".join(faults) or None)


if __name__ == "__main__":
    main()
