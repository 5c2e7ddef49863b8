"""An a2a-sdk 1.x agent that writes down each message it runs, and that restarts quickly.

Arguments: its binding, its HTTP port, its gRPC port, and the file to write to. Each line on stdin
is a signal's name. The agent gets that signal, and the next line starts it again.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

import grpc
import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, a2a_pb2_grpc
from starlette.applications import Starlette

from agents.hosting import SKILLS

BINDING, HTTP_PORT, GRPC_PORT, RUNS = sys.argv[1:]

# How long a server that is told to stop waits for its calls. Some outlast it.
GRACE = 0.02


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        with Path(RUNS).open("a") as runs:
            runs.write(f"{context.message.message_id}\n")
        # The work is done, and nothing has told the gateway so yet.
        await asyncio.sleep(0.03)
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.add_artifact([Part(text="done")])
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def serve():
    url = f"127.0.0.1:{GRPC_PORT}" if BINDING == "GRPC" else f"http://127.0.0.1:{HTTP_PORT}"
    card = AgentCard(
        name="Restarting",
        description="A test agent.",
        version="1",
        default_input_modes=["*/*"],
        default_output_modes=["*/*"],
        skills=SKILLS,
        supported_interfaces=[{"url": url, "protocol_binding": BINDING, "protocol_version": "1.0"}],
        capabilities={"streaming": True},
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
    http = uvicorn.Server(uvicorn.Config(app, port=int(HTTP_PORT), log_level="critical"))
    if BINDING != "GRPC":
        return await http.serve()
    server = grpc.aio.server()
    server.add_insecure_port(url)
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), server)
    await server.start()
    # uvicorn raises the signal again once it has stopped.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    await http.serve()
    return await server.stop(GRACE)


def main():
    while True:
        # The imports take seconds, so each run is a fork of this process.
        if not (child := os.fork()):
            asyncio.run(serve())
            os._exit(0)
        name = sys.stdin.readline().strip()
        os.kill(child, signal.Signals[name or "SIGKILL"])
        os.waitpid(child, 0)
        print("stopped", flush=True)
        if not sys.stdin.readline():
            return


if __name__ == "__main__":
    main()
