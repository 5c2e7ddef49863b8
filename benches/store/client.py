"""A small HTTP/1.1 client, which is fast enough not to limit the gateway."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from .report import MIB

AGENT = "bench"
T = TypeVar("T")
Json = dict[str, Any]


class UnavailableError(Exception):
    """The gateway asks the client to retry."""


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def body(self, request: bytes) -> AsyncIterator[bytes]:
        """Sends the request, and yields the body of its response as that arrives."""
        self.writer.write(request)
        status_line, headers = await read_headers(self.reader)
        status = status_line.split()[1]
        if status != "200":
            error = b"".join([data async for data in self._read_body(headers)])
            raise (UnavailableError if status == "503" else RuntimeError)(status_line, error)
        async for data in self._read_body(headers):
            yield data

    async def read(self, request: bytes) -> bytes:
        return b"".join([data async for data in self.body(request)])

    async def call(self, method: str, **params: object) -> Json:
        return result(await self.read(rpc(method, **params)))

    async def send(self, text: str, **configuration: object) -> Json:
        """Returns the task that a new message opens."""
        reply = await self.call("SendMessage", message=message(text), configuration=configuration)
        return dict(reply["task"])

    async def stream(self, text: str) -> AsyncGenerator[Json, None]:
        pending = b""
        async for data in self.body(rpc("SendStreamingMessage", message=message(text))):
            *lines, pending = (pending + data).split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    yield result(line.removeprefix(b"data:"))

    async def _read_body(self, headers: dict[str, str]) -> AsyncIterator[bytes]:
        chunked = "content-length" not in headers
        while True:
            size = left = (
                int(await self.reader.readline(), 16) if chunked else int(headers["content-length"])
            )
            while left:
                if not (data := await self.reader.read(min(left, MIB))):
                    raise EOFError(f"the response lacks its last {left} bytes")
                left -= len(data)
                yield data
            if chunked:
                await self.reader.readexactly(2)
            if not chunked or size == 0:
                return


@asynccontextmanager
async def connect(port: int) -> AsyncIterator[Connection]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=MIB)
    with closing(writer):
        yield Connection(reader, writer)


async def on_connections(
    port: int, connections: int, calls: int, call: Callable[[Connection], Awaitable[T]]
) -> list[T]:
    """Makes `calls` calls in all. Each connection makes its next when its last has returned."""
    remaining, results = iter(range(calls)), []

    async def work() -> None:
        async with connect(port) as connection:
            for _ in remaining:
                results.append(await call(connection))

    async with asyncio.TaskGroup() as group:
        for _ in range(connections):
            group.create_task(work())
    return results


async def read_headers(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    fields = (line.partition(":") for line in lines)
    return first, {name.lower(): value.strip() for name, _, value in fields}


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nA2A-Version: 1.0\r\n\r\n".encode()


def rpc(method: str, **params: object) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return (
        f"POST /{AGENT} HTTP/1.1\r\nHost: 127.0.0.1\r\nA2A-Version: 1.0\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def message(text: str) -> dict[str, object]:
    return {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}


def result(body: bytes) -> Json:
    reply = json.loads(body)
    assert "result" in reply, str(reply)[:500]
    return dict(reply["result"])
