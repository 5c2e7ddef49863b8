"""A proxy on loopback that makes a server seem far away."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from .report import MIB


@asynccontextmanager
async def delayed(port: int, round_trip: float) -> AsyncIterator[int]:
    """Yields a port that leads to `port`, with half of `round_trip` added in each direction."""

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                forward(reader, far_writer, round_trip / 2),
                forward(far_reader, writer, round_trip / 2),
            )

    with closing(await asyncio.start_server(relay, "127.0.0.1", 0)) as server:
        yield server.sockets[0].getsockname()[1]


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """It reads on while earlier data waits, so the delay does not limit throughput."""
    in_transit: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def receive() -> None:
        with suppress(ConnectionError):
            while data := await reader.read(MIB):
                in_transit.put_nowait((time.monotonic() + delay, data))
        in_transit.put_nowait((0, b""))

    async def deliver() -> None:
        with closing(writer):
            while True:
                due, data = await in_transit.get()
                if not data or writer.is_closing():
                    return
                if (wait := due - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                writer.write(data)

    await asyncio.gather(receive(), deliver())
