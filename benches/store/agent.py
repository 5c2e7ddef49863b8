"""An A2A 1.0 agent on JSON-RPC, in the driver's process. A message's text names its answer.

It writes prepared bytes, since an SDK's server would be far slower than the gateway.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, closing, suppress
from uuid import uuid4

from .answers import Answer, Events
from .client import Json, read_headers

WRITE_SIZE = 256 * 1024


class Agent:
    def __init__(self) -> None:
        self.url = ""
        self._answers: dict[str, Answer] = {}
        self._tasks: dict[str, Answer] = {}
        self._open: set[str] = set()
        self._connections: set[asyncio.Task[None]] = set()

    def prompt_for(self, answer: Answer) -> str:
        """Returns the text of a message that gets this answer."""
        prompt = f"answer {len(self._answers)}"
        self._answers[prompt] = answer
        return prompt

    @asynccontextmanager
    async def serving(self) -> AsyncIterator["Agent"]:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            connection = asyncio.create_task(self._serve(reader, writer))
            self._connections.add(connection)
            connection.add_done_callback(self._connections.discard)

        with closing(await asyncio.start_server(accept, "127.0.0.1", 0, backlog=1024)) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                for connection in self._connections:
                    connection.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                _, headers = await read_headers(reader)
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                call = json.loads(body or b"{}")
                streams = call.get("method") == "SendStreamingMessage"
                writer.write(
                    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Type: %s\r\n\r\n"
                    % (b"text/event-stream" if streams else b"application/json")
                )
                if streams:
                    await self._stream(call, writer)
                else:
                    await write_chunks(writer, self._reply(call) if call else [self._card()])
                writer.write(b"0\r\n\r\n")

    async def _stream(self, call: Json, writer: asyncio.StreamWriter) -> None:
        answer = self._answers[call["params"]["message"]["parts"][0]["text"]]
        events = Events(call["id"], str(uuid4()))
        self._tasks[events.task_id] = answer
        await write_chunks(writer, [events.working()])
        self._open.add(events.task_id)
        async for data in answer.stream(events):
            await write_chunks(writer, [data])
        self._open.remove(events.task_id)
        await write_chunks(writer, [events.completed()])

    def _reply(self, call: Json) -> Iterator[bytes]:
        """The gateway reads a task when its stream is silent, and once more after its end."""
        task_id = call["params"].get("id")
        if call["method"] == "GetTask" and task_id in self._open:
            yield Events(call["id"], task_id).open_task()
        elif call["method"] == "GetTask" and task_id in self._tasks:
            yield from Events(call["id"], task_id).whole_task(self._tasks[task_id].parts(task_id))
        else:
            error = {"code": -32001, "message": "Task not found"}
            yield json.dumps({"jsonrpc": "2.0", "id": call["id"], "error": error}).encode()

    def _card(self) -> bytes:
        interface = {"url": self.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        card = {
            "name": "bench",
            "description": "Gives prepared answers.",
            "version": "1",
            "supportedInterfaces": [interface],
            "capabilities": {"streaming": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [],
        }
        return json.dumps(card).encode()


async def write_chunks(writer: asyncio.StreamWriter, pieces: Iterable[bytes]) -> None:
    """Writes in slices, so that a stream that the gateway does not read holds little memory."""
    for piece in pieces:
        for start in range(0, len(piece), WRITE_SIZE):
            data = piece[start : start + WRITE_SIZE]
            writer.write(b"%x\r\n%s\r\n" % (len(data), data))
            await writer.drain()
