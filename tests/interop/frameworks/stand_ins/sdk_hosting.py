"""Serves a stand-in whose real framework leaves the protocol to the official SDK, 0.3 or 1.x."""

from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from starlette.applications import Starlette

from agents.hosting import SKILLS, Site
from frameworks.serving import serve

CARD = {
    "name": "reciter",
    "description": "Recites.",
    "version": "1.0.0",
    "capabilities": {"streaming": True},
    "default_input_modes": ["text"],
    "default_output_modes": ["text"],
    "skills": SKILLS,
}


def app_0_3(executor, url):
    from a2a.server.apps import A2AStarletteApplication

    handler = DefaultRequestHandler(executor, InMemoryTaskStore())
    return A2AStarletteApplication(types.AgentCard(url=url, **CARD), handler).build()


def app_1_0(executor, url):
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes

    interface = {"url": url, "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
    card = types.AgentCard(supported_interfaces=[interface], **CARD)
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


def host(execute):
    """`execute(context, event_queue)` is the executor's method of that name."""

    class Executor(AgentExecutor):
        async def execute(self, context, event_queue):
            await execute(context, event_queue)

        async def cancel(self, context, event_queue):
            raise NotImplementedError

    site = Site()
    site.app = (app_0_3 if hasattr(types, "TextPart") else app_1_0)(Executor(), site.url)
    serve(site)
