"""A CrewAI agent. CrewAI gives the card and the executor's functions; a2a-sdk 0.3 serves them."""

from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from crewai import LLM, Agent
from crewai.a2a import A2AServerConfig
from crewai.a2a.utils import task

from agents.hosting import Site
from frameworks.serving import serve


def new_agent():
    """One for each task, since an agent keeps the state of its run."""
    return Agent(
        role="reciter",
        goal="Recite.",
        backstory="Recites.",
        llm=LLM(model="openai/gpt-4o"),
        a2a=A2AServerConfig(url=site.url),
    )


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        await task.execute(new_agent(), context, event_queue)

    async def cancel(self, context, event_queue):
        await task.cancel(context, event_queue)


site = Site()
handler = DefaultRequestHandler(Executor(), InMemoryTaskStore())
site.app = A2AStarletteApplication(new_agent().to_agent_card(site.url), handler).build()
serve(site)
