"""A Google ADK agent, served by `to_a2a`.

With the argument `default-card` it is not told its address, so the card names localhost:8000.
"""

import sys

from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import ModelContent

from agents.hosting import Site
from agents.recital import recital
from frameworks.serving import serve


class Script(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        turns = [turn for turn in llm_request.contents if turn.role == "user"]
        heard = [part.text or "" for turn in turns for part in turn.parts]
        yield LlmResponse(content=ModelContent(recital(*heard)))


site = Site()
address = {} if "default-card" in sys.argv else {"host": "127.0.0.1", "port": site.port}
site.app = to_a2a(LlmAgent(name="reciter", model=Script(model="script")), **address)
serve(site)
