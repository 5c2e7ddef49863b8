"""Peak memory while many clients read large tasks, or many large replies arrive, all at once."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import grpc
from a2a.types import a2a_pb2

from .answers import LargePart, PartKind, completed_parts
from .client import (
    AGENT,
    Json,
    UnavailableError,
    connect,
    get,
    message,
    result,
    rpc,
)
from .gateway import Gateway, run_gateway
from .report import MIB, Case, Figure, Options
from .stores import StoreKind, new_store

SIZE = 30_000_000
READERS = 50
REPLIES = 20
LISTED_TASKS = 100
# Twice the default of `limits.in_flight`.
GOAL = 512 * MIB

# Takes the options, the address of an empty store, and the scale.
Load = Callable[[Options, str, int], Awaitable[Figure]]


def cases(options: Options) -> list[Case]:
    kinds: list[PartKind] = ["text", "raw"]
    loads: list[tuple[str, StoreKind, Load]] = []
    for kind in kinds:
        readers = f"{READERS} readers of 30 MB, {kind}"
        replies = f"{REPLIES} replies of 30 MB, {kind}"
        loads += [
            *(
                (f"{readers}, {binding}", "SQLite", partial(read_task, kind, binding))
                for binding in ["JSON-RPC", "HTTP+JSON", "gRPC"]
            ),
            (f"{readers}, JSON-RPC", "PostgreSQL", partial(read_task, kind, "JSON-RPC")),
            (replies, "SQLite", partial(take_replies, kind)),
            (replies, "PostgreSQL", partial(take_replies, kind)),
        ]
    loads += [
        (f"{READERS} listings of {tasks}, 30 MB in all", "SQLite", partial(list_tasks, count))
        for tasks, count in [("one task", 1), (f"{LISTED_TASKS} tasks", LISTED_TASKS)]
    ]

    async def measure(kind: StoreKind, load: Load, scale: int) -> Figure:
        with new_store(kind) as store:
            return await load(options, store.address, scale)

    return [
        Case(f"peak memory, {name}, {kind}", f"{GOAL // MIB} MiB", partial(measure, kind, load))
        for name, kind, load in loads
    ]


async def read_task(
    kind: PartKind, binding: str, options: Options, store: str, scale: int
) -> Figure:
    part = LargePart(kind, SIZE)
    [task_id] = await store_tasks(options, store, part, 1)
    grpc_content = base64.b64decode(part.content) if kind == "raw" else part.content

    async def read() -> None:
        if binding == "gRPC":
            return await read_over_grpc(gateway.port, task_id, grpc_content)
        async with connect(gateway.port) as client:
            if binding == "JSON-RPC":
                task = result(await without(part, client.body(rpc("GetTask", id=task_id))))
            else:
                body = client.body(get(f"/{AGENT}/tasks/{task_id}"))
                task = json.loads(await without(part, body))
        return check_remainder(task, part)

    async with run_gateway(options.gateway, store) as gateway:
        return await peak_of(gateway, READERS * scale, read)


async def take_replies(kind: PartKind, options: Options, store: str, scale: int) -> Figure:
    part = LargePart(kind, SIZE)
    async with run_gateway(options.gateway, store) as gateway:
        prompt = gateway.agent.prompt_for(part)
        # A retry repeats its request, and so joins the task of its first attempt.
        unanswered = [rpc("SendMessage", message=message(prompt)) for _ in range(REPLIES * scale)]

        async def send() -> None:
            request = unanswered.pop()
            try:
                async with connect(gateway.port) as client:
                    check_remainder(result(await without(part, client.body(request)))["task"], part)
            except UnavailableError:
                unanswered.append(request)
                raise

        return await peak_of(gateway, len(unanswered), send)


async def list_tasks(tasks: int, options: Options, store: str, scale: int) -> Figure:
    part = LargePart("text", SIZE // tasks)
    task_ids = await store_tasks(options, store, part, tasks)

    async def read_every_page() -> None:
        listed: list[str] = []
        token = ""
        async with connect(gateway.port) as client:
            while token or not listed:
                request = rpc("ListTasks", includeArtifacts=True, pageSize=100, pageToken=token)
                page = result(await without(part, client.body(request)))
                assert page["tasks"], "a page is empty"
                for task in page["tasks"]:
                    check_remainder(task, part)
                    listed.append(task["id"])
                token = page.get("nextPageToken", "")
        assert sorted(listed) == sorted(task_ids), "the pages have other tasks"

    async with run_gateway(options.gateway, store) as gateway:
        return await peak_of(gateway, READERS * scale, read_every_page)


async def store_tasks(options: Options, store: str, part: LargePart, count: int) -> list[str]:
    """A gateway of its own stores them, so that the peak of the next is that of its reads."""
    async with run_gateway(options.gateway, store) as gateway:
        return await gateway.finish_tasks(part, count)


async def peak_of(gateway: Gateway, clients: int, call: Callable[[], Awaitable[None]]) -> Figure:
    """Starts all calls at once. One that gets UNAVAILABLE is made again."""
    retries = 0

    async def call_until_served() -> None:
        nonlocal retries
        while True:
            try:
                return await call()
            except UnavailableError:
                retries += 1
                await asyncio.sleep(1)

    async with asyncio.TaskGroup() as group:
        for _ in range(clients):
            group.create_task(call_until_served())
    peak = gateway.peak_bytes()
    return Figure(
        f"{peak / MIB:,.0f} MiB" + (f", {retries} retries" if retries else ""), peak < GOAL
    )


async def read_over_grpc(port: int, task_id: str, content: bytes) -> None:
    # Without its own pool, every channel would share one connection.
    settings = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1)]
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", settings) as channel:
        get_task: Any = channel.unary_unary("/lf.a2a.v1.A2AService/GetTask")
        try:
            reply = await get_task(a2a_pb2.GetTaskRequest(id=task_id).SerializeToString())
        except grpc.aio.AioRpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                raise UnavailableError from error
            raise
    assert reply.startswith(content, reply.index(content[:64])), "the artifact differs"


async def without(part: LargePart, body: AsyncIterator[bytes]) -> bytes:
    """Returns a body with `*` for each whole copy of the part's content.

    It compares the content as it arrives, since the driver could not hold 500 such bodies.
    """
    marker, kept = part.content[:64], b""
    matched = None  # How much of the content has come, while the body is inside a copy.
    async for data in body:
        while data:
            if matched is None:
                kept, found, rest = (kept + data).partition(marker)
                data, matched = found + rest, 0 if found else None
                continue
            left = len(part.content) - matched
            assert part.content.startswith(data[:left], matched), "the artifact differs"
            if len(data) >= left:
                kept, matched = kept + b"*", None
            else:
                matched += len(data)
            data = data[left:]
    return kept


def check_remainder(task: Json, part: LargePart) -> None:
    """Checks a task that has been through `without`."""
    [remainder] = completed_parts(task)
    assert remainder[part.kind][part.PREFIX_LENGTH :] == "*", "the artifact differs"
