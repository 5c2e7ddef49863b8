"""Serves an agent's sites on free loopback ports, and tells the suite where they are."""

import asyncio
import json
import socket

import uvicorn

SKILLS = [{"id": "script", "name": "Script", "description": "Plays the script.", "tags": ["test"]}]


class Site:
    """One listening port. It is bound first, because the card must name it."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self.socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.app = None
        self.grpc_server = None

    def open_grpc(self):
        """Adds a gRPC port beside the one that serves the card, and returns its address."""
        import grpc  # not every environment has it

        self.grpc_server = grpc.aio.server()
        return f"127.0.0.1:{self.grpc_server.add_insecure_port('127.0.0.1:0')}"

    async def serve(self):
        config = uvicorn.Config(self.app, log_level="warning", timeout_keep_alive=600)
        await uvicorn.Server(config).serve([self.socket])


async def host(sites):
    """Prints `{name: url}` as one line, then serves until the process is killed."""
    for site in sites.values():
        if site.grpc_server:
            await site.grpc_server.start()
    print(json.dumps({name: site.url for name, site in sites.items()}), flush=True)
    await asyncio.gather(*(site.serve() for site in sites.values()))
