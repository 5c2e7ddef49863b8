"""The call with which a CrewAI agent delegates. When it does not stream, it polls."""

from uuid import uuid4

from crewai.a2a.updates import PollingConfig, StreamingConfig
from crewai.a2a.utils.delegation import aexecute_a2a_delegation

from frameworks.conversing import serve, turn
from harness.processes import PATIENCE


async def converse(url, card, streaming, texts):
    context = str(uuid4())
    updates = StreamingConfig() if streaming else PollingConfig(interval=0.05)
    for text in texts:
        outcome = await aexecute_a2a_delegation(
            card, None, PATIENCE, text, context_id=context, updates=updates
        )
        if outcome["status"] == "completed":
            yield turn(outcome["result"])
        else:
            yield turn(error=f"{outcome['status'].value}: {outcome.get('error')}")


serve(converse)
