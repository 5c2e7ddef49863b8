"""The script on a2a-sdk 1.x: for each binding, one agent that streams and one that cannot."""

import asyncio

from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TaskState, a2a_pb2_grpc
from a2a.utils.errors import ContentTypeNotSupportedError
from starlette.applications import Starlette

from agents import script
from agents.hosting import SKILLS, Site, host

BINDINGS = {"jsonrpc": "JSONRPC", "rest": "HTTP+JSON", "grpc": "GRPC"}


class Turn:
    def __init__(self, context, queue):
        self.context, self.queue = context, queue
        self.updater = TaskUpdater(queue, context.task_id, context.context_id)
        self.parts = list(context.message.parts)
        self.text = self.parts[0].text
        self.resumed = context.current_task is not None
        self.ids = {
            "task": context.task_id,
            "context": context.context_id,
            "references": list(context.message.reference_task_ids),
        }

    async def reply(self, text):
        await self.queue.enqueue_event(new_text_message(text, context_id=self.context.context_id))

    async def begin(self):
        if not self.resumed:
            await self.queue.enqueue_event(new_task_from_user_message(self.context.message))

    async def status(self, state, text=None):
        state = TaskState.Value("TASK_STATE_" + state.upper().replace("-", "_"))
        message = self.updater.new_agent_message([Part(text=text)]) if text else None
        await self.updater.update_status(state, message)

    async def say(self, text, **position):
        await self.artifact([Part(text=text)], **position)

    async def artifact(self, parts, first=False, last=False):
        await self.updater.add_artifact(parts, "answer", append=not first, last_chunk=last)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        turn = Turn(context, event_queue)
        if turn.text == "refuse":
            raise ContentTypeNotSupportedError("Only sonnets, please.")
        await script.play(turn)

    async def cancel(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.cancel(updater.new_agent_message([Part(text=script.CANCELED)]))


def build(binding, executor, input_modes=("*/*",), **capabilities):
    site = Site()
    url = site.open_grpc() if binding == "GRPC" else site.url
    card = AgentCard(
        name="Python 1.0",
        description="A test agent.",
        version="1",
        supported_interfaces=[{"url": url, "protocol_binding": binding, "protocol_version": "1.0"}],
        capabilities=capabilities,
        default_input_modes=input_modes,
        default_output_modes=["*/*"],
        skills=SKILLS,
    )
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card, extended_agent_card=card)
    routes = create_agent_card_routes(card)
    match binding:
        case "JSONRPC":
            routes += create_jsonrpc_routes(handler, "/")
        case "HTTP+JSON":
            routes += create_rest_routes(handler)
        case "GRPC":
            a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), site.grpc_server)
    site.app = Starlette(routes=routes)
    return site


async def main():
    sites = {}
    for name, binding in BINDINGS.items():
        sites[name] = build(binding, Executor(), streaming=True)
        sites[f"{name}-polled"] = build(binding, Executor(), streaming=False)
    await host(sites)


if __name__ == "__main__":
    asyncio.run(main())
