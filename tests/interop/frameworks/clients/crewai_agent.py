"""A whole CrewAI agent, whose model delegates each text and then repeats the remote answer."""

import asyncio

from crewai import LLM, Agent, Task
from crewai.a2a import A2AClientConfig
from crewai.a2a.updates import PollingConfig, StreamingConfig

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    updates = StreamingConfig() if streaming else PollingConfig(interval=0.05)
    agent = Agent(
        role="manager",
        goal="Delegate.",
        backstory="Delegates.",
        llm=LLM(model="openai/gpt-4o"),
        a2a=A2AClientConfig(endpoint=card, max_turns=3, updates=updates),
    )
    for text in texts:
        task = Task(description=text, expected_output="The remote answer.", agent=agent)
        yield turn(await asyncio.to_thread(agent.execute_task, task))


serve(converse)
