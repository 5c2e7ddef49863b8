"""The script on a2a-sdk 0.2 or 0.3, whichever is installed, with one agent for each binding."""

import asyncio

from a2a.grpc import a2a_pb2_grpc
from a2a.server import apps
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TaskState, TextPart
from a2a.utils import new_agent_text_message, new_task

from agents import script
from agents.hosting import SKILLS, Site, host

BINDINGS = {"jsonrpc": "JSONRPC", "grpc": "GRPC"}
if hasattr(apps, "A2ARESTFastAPIApplication"):
    BINDINGS["rest"] = "HTTP+JSON"


def text_parts(text):
    return [Part(TextPart(text=text))]


class Turn:
    def __init__(self, context, queue):
        self.context, self.queue = context, queue
        self.updater = TaskUpdater(queue, context.task_id, context.context_id)
        self.parts = context.message.parts
        self.text = self.parts[0].root.text
        self.resumed = context.current_task is not None
        self.ids = {
            "task": context.task_id,
            "context": context.context_id,
            "references": context.message.reference_task_ids or [],
        }

    async def reply(self, text):
        await self.queue.enqueue_event(new_agent_text_message(text, self.context.context_id))

    async def begin(self):
        if not self.resumed:
            await self.queue.enqueue_event(new_task(self.context.message))

    async def status(self, state, text=None):
        message = self.updater.new_agent_message(text_parts(text)) if text else None
        await self.updater.update_status(TaskState(state), message, final=state != "working")

    async def say(self, text, **position):
        await self.artifact(text_parts(text), **position)

    async def artifact(self, parts, first=False, last=False):
        await self.updater.add_artifact(parts, "answer", append=not first, last_chunk=last)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        await script.play(Turn(context, event_queue))

    async def cancel(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.cancel(updater.new_agent_message(text_parts(script.CANCELED)))


def build(binding):
    site = Site()
    card = AgentCard(
        name="Python 0.x",
        description="A test agent.",
        version="1",
        url=site.open_grpc() if binding == "GRPC" else site.url,
        preferred_transport=binding,
        capabilities={"streaming": True},
        default_input_modes=["*/*"],
        default_output_modes=["*/*"],
        skills=SKILLS,
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore())
    if binding == "HTTP+JSON":
        site.app = apps.A2ARESTFastAPIApplication(card, handler).build()
    else:
        site.app = apps.A2AStarletteApplication(card, handler).build()
    if binding == "GRPC":
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(card, handler), site.grpc_server)
        site.app.router.routes = [route for route in site.app.routes if "GET" in route.methods]
    return site


async def main():
    await host({name: build(binding) for name, binding in BINDINGS.items()})


asyncio.run(main())
