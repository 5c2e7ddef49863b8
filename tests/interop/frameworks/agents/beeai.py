"""A BeeAI agent, served by its `A2AServer` on JSON-RPC. It speaks A2A 0.3."""

import os

from beeai_framework.adapters.a2a.serve.server import A2AServer, A2AServerConfig
from beeai_framework.adapters.openai import OpenAIChatModel
from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.memory import UnconstrainedMemory
from beeai_framework.serve.utils import LRUMemoryManager

from frameworks.serving import serve_itself


def run(port):
    # The model's name tells LiteLLM, which BeeAI calls, that it can use tools.
    model = OpenAIChatModel("gpt-4o", base_url=os.environ["OPENAI_BASE_URL"])
    agent = RequirementAgent(
        llm=model, memory=UnconstrainedMemory(), name="reciter", description="Recites."
    )
    config = A2AServerConfig(host="127.0.0.1", port=port)
    A2AServer(config=config, memory_manager=LRUMemoryManager(maxsize=1000)).register(agent).serve()


serve_itself(run)
