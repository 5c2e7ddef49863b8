"""An AG2 agent whose model is the remote agent. It sends the history with every message."""

from ag2 import Agent
from ag2.a2a import A2AConfig

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    config = A2AConfig(card_url=url, streaming=streaming, polling_interval=0.05)
    latest = Agent("caller", config=config)
    for text in texts:
        latest = await latest.ask(text)
        yield turn(latest.body)


serve(converse)
