"""A Strands agent, served by `A2AServer` with its defaults. It speaks A2A 0.3."""

from strands import Agent
from strands.models import Model
from strands.multiagent.a2a import A2AServer

from agents.hosting import host_app
from frameworks import recite


class Script(Model):
    async def stream(self, messages, *_, **__):
        heard = [turn["content"][0]["text"] for turn in messages if turn["role"] == "user"]
        if heard[-1] == "fail":
            raise RuntimeError("as told")
        yield {"messageStart": {"role": "assistant"}}
        for piece in recite(heard):
            yield {"contentBlockDelta": {"delta": {"text": piece}}}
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


host_app(A2AServer(agent_factory=new_agent).to_starlette_app())
