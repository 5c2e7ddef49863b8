"""An Agno agent, served by AgentOS. It has an A2A 0.3 server of its own."""

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS

from agents.hosting import Site
from frameworks.serving import serve

agent = Agent(
    id="reciter",
    name="reciter",
    model=OpenAIChat(id="script"),
    db=InMemoryDb(),
    add_history_to_context=True,
    telemetry=False,
)
site = Site()
site.app = AgentOS(agents=[agent], a2a_interface=True, telemetry=False).get_app()
serve(site, "/a2a/agents/reciter")
