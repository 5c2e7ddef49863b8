"""A Google ADK agent, served by `to_a2a` with its defaults: the card names localhost:8000."""

from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import ModelContent

from agents.hosting import host_app
from frameworks import recite


class Script(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        heard = [turn.parts[0].text for turn in llm_request.contents if turn.role == "user"]
        if heard[-1] == "fail":
            raise RuntimeError("as told")
        yield LlmResponse(content=ModelContent("".join(recite(heard))))


host_app(to_a2a(LlmAgent(name="reciter", model=Script(model="script"))))
