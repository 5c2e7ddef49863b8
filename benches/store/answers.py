"""What the agent can answer, as the bytes of JSON-RPC events."""

import asyncio
import base64
import json
import random
import string
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, Protocol
from uuid import uuid4

from .client import Json
from .report import MIB

TOKEN_SIZE = 4
Style = Literal["chunks", "statuses", "growing artifact", "growing status"]
PartKind = Literal["text", "raw"]


class Events:
    """Writes the server-sent events of one task."""

    def __init__(self, call_id: object, task_id: str) -> None:
        self.task_id = task_id
        self._result = b'{"jsonrpc":"2.0","id":%s,"result":' % json.dumps(call_id).encode()
        self._task = f'{{"id":"{task_id}","contextId":"{task_id}",'.encode()
        self._ids = f'"taskId":"{task_id}","contextId":"{task_id}"'.encode()

    def working(self) -> bytes:
        task = self._task + b'"status":{"state":"TASK_STATE_WORKING"}}'
        return b'data: %s{"task":%s}}\n\n' % (self._result, task)

    def completed(self) -> bytes:
        return self._status(b'{"state":"TASK_STATE_COMPLETED"}')

    def failed(self) -> bytes:
        return self._status(b'{"state":"TASK_STATE_FAILED"}')

    def progress(self, text: str) -> bytes:
        message = f'{{"messageId":"{uuid4()}","role":"ROLE_AGENT","parts":[{{"text":"{text}"}}]}}'
        return self._status(b'{"state":"TASK_STATE_WORKING","message":%s}' % message.encode())

    def artifact(self, part: Iterable[bytes], append: bool = False) -> Iterator[bytes]:
        yield b'data: %s{"artifactUpdate":{%s,' % (self._result, self._ids)
        yield b'"append":%s,' % (b"true" if append else b"false")
        yield b'"artifact":{"artifactId":"answer","parts":['
        yield from part
        yield b"]}}}}\n\n"

    def open_task(self) -> bytes:
        """The reply to GetTask while the stream goes on. The answer is stored only at its end."""
        return self._result + self._task + b'"status":{"state":"TASK_STATE_WORKING"}}}'

    def whole_task(self, parts: Iterable[bytes]) -> Iterator[bytes]:
        """The reply to GetTask after that."""
        yield self._result + self._task + b'"status":{"state":"TASK_STATE_COMPLETED"},'
        yield b'"artifacts":[{"artifactId":"answer","parts":['
        yield from parts
        yield b"]}]}}"

    def _status(self, status: bytes) -> bytes:
        return b'data: %s{"statusUpdate":{%s,"status":%s}}}\n\n' % (self._result, self._ids, status)


class Answer(Protocol):
    def stream(self, events: Events) -> AsyncIterator[bytes]:
        """The events between the task's first and its last."""

    def parts(self, task_id: str) -> Iterable[bytes]:
        """Pieces of the JSON of the finished artifact's parts."""


def text_part(text: str) -> list[bytes]:
    return [b'{"text":"%s"}' % text.encode()]


def random_text(tokens: int) -> str:
    """Random words of three letters and a space, so that the text does not repeat itself."""
    return "".join(
        "".join(random.choices(string.ascii_lowercase, k=3)) + " " for _ in range(tokens)
    )


@dataclass
class WholeText:
    text: str

    async def stream(self, events: Events) -> AsyncIterator[bytes]:
        yield b"".join(events.artifact(text_part(self.text)))

    def parts(self, task_id: str) -> Iterable[bytes]:
        return text_part(self.text)


@dataclass
class Tokens:
    """A text that is sent token by token. If that is in statuses, an artifact follows with all."""

    text: str
    style: Style = "chunks"
    # If given, each token takes a permit.
    permits: asyncio.Semaphore | None = None
    # If given, the task stays open after its last token until this is set.
    finish: asyncio.Event | None = None

    async def stream(self, events: Events) -> AsyncIterator[bytes]:
        for start in range(0, len(self.text), TOKEN_SIZE):
            if self.permits:
                await self.permits.acquire()
            growing = self.style.startswith("growing")
            text = self.text[0 if growing else start : start + TOKEN_SIZE]
            if "status" in self.style:
                yield events.progress(text)
            else:
                yield b"".join(events.artifact(text_part(text), append=start > 0 and not growing))
        if self.finish:
            await self.finish.wait()
        if "status" in self.style:
            yield b"".join(events.artifact(text_part(self.text)))

    def parts(self, task_id: str) -> Iterable[bytes]:
        return text_part(self.text)


class LargePart:
    """One part of `size` bytes. It starts with its task's id, so no two are stored as one file."""

    PREFIX_LENGTH = 32

    def __init__(self, kind: PartKind, size: int) -> None:
        self.kind = kind
        decoded_size = size if kind == "raw" else size * 3 // 4
        # What follows the prefix, as it is in JSON.
        self.content = base64.b64encode(random.randbytes(decoded_size))[self.PREFIX_LENGTH :]

    async def stream(self, events: Events) -> AsyncIterator[bytes]:
        for piece in events.artifact(self.parts(events.task_id)):
            yield piece

    def parts(self, task_id: str) -> Iterable[bytes]:
        return [f'{{"{self.kind}":"{task_id.replace("-", "")}'.encode(), self.content, b'"}']


@dataclass
class File:
    """A file that is sent in chunks of 1 MiB, no two of them alike."""

    mebibytes: int
    noise: bytes = field(default_factory=lambda: random.randbytes(MIB - 8))

    def chunks(self) -> Iterator[bytes]:
        return (number.to_bytes(8) + self.noise for number in range(self.mebibytes))

    async def stream(self, events: Events) -> AsyncIterator[bytes]:
        for number, chunk in enumerate(self.chunks()):
            yield b"".join(events.artifact([self._part(chunk)], append=number > 0))

    def parts(self, task_id: str) -> Iterable[bytes]:
        for number, chunk in enumerate(self.chunks()):
            yield (b"," if number else b"") + self._part(chunk)

    def _part(self, chunk: bytes) -> bytes:
        return b'{"filename":"noise.bin","raw":"%s"}' % base64.b64encode(chunk)


def completed_parts(task: Json) -> list[Json]:
    assert task["status"]["state"] == "TASK_STATE_COMPLETED", str(task["status"])[:500]
    [artifact] = task["artifacts"]
    return list(artifact["parts"])


def check_text(task: Json, text: str) -> None:
    assert "".join(part["text"] for part in completed_parts(task)) == text, "the text differs"


def text_in(event: Json) -> str:
    """The text of an event's artifact or status message, if it has one."""
    [content] = event.values()
    holder = content.get("artifact") or content.get("status", {}).get("message", {})
    return "".join(part["text"] for part in holder.get("parts", []))
