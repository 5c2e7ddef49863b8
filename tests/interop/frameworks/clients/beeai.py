"""BeeAI's `A2AAgent`."""

from beeai_framework.adapters.a2a.agents import A2AAgent
from beeai_framework.memory import UnconstrainedMemory

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    agent = A2AAgent(url=url, memory=UnconstrainedMemory())
    for text in texts:
        yield turn((await agent.run(text, streaming=streaming)).last_message.text)


serve(converse)
