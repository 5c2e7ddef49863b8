"""An AG2 agent, served by its `A2AServer` on JSON-RPC."""

from ag2 import Agent
from ag2.a2a import A2AServer
from ag2.config import OpenAIConfig

from agents.hosting import Site
from frameworks.serving import serve

agent = Agent("reciter", config=OpenAIConfig(model="script", streaming=True))
site = Site()
site.app = A2AServer(agent).build_jsonrpc(url=site.url)
serve(site)
