"""An agent of Microsoft's Agent Framework. It gives an executor, which the official SDK serves."""

from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from agent_framework.a2a import A2AExecutor
from agent_framework.openai import OpenAIChatCompletionClient
from starlette.applications import Starlette

from agents.hosting import SKILLS, Site
from frameworks.serving import serve

site = Site()
card = AgentCard(
    name="reciter",
    description="Recites.",
    version="1.0.0",
    supported_interfaces=[
        AgentInterface(url=site.url, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text"],
    default_output_modes=["text"],
    skills=SKILLS,
)
agent = OpenAIChatCompletionClient(model="script").as_agent(name="reciter")
handler = DefaultRequestHandler(A2AExecutor(agent, stream=True), InMemoryTaskStore(), card)
site.app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
serve(site)
