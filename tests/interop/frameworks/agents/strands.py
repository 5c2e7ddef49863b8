"""A Strands agent, served by `A2AServer`. It speaks A2A 0.3.

With the argument `default-card` it is not told its address, so the card names port 9000.
"""

import sys

from strands import Agent
from strands.models import Model
from strands.multiagent.a2a import A2AServer

from agents.hosting import Site
from agents.recital import recite
from frameworks.serving import serve


class Script(Model):
    async def stream(self, messages, *_, **__):
        turns = [turn for turn in messages if turn["role"] == "user"]
        tokens = recite(block.get("text", "") for turn in turns for block in turn["content"])
        yield {"messageStart": {"role": "assistant"}}
        for token in tokens:
            yield {"contentBlockDelta": {"delta": {"text": token}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}

    def get_config(self):
        return {}

    def update_config(self, **_):
        raise NotImplementedError

    def structured_output(self, *_, **__):
        raise NotImplementedError


def new_agent(_context_id):
    return Agent(Script(), name="reciter", description="Recites.", callback_handler=None)


site = Site()
address = {} if "default-card" in sys.argv else {"port": site.port}
site.app = A2AServer(agent_factory=new_agent, **address).to_starlette_app()
serve(site)
