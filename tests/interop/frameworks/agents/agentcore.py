"""The AgentCore SDK, which hosts an executor of the user's own. It runs on a2a-sdk 0.3 or 1.x."""

from bedrock_agentcore.runtime.a2a import build_a2a_app

from agents.hosting import Site
from frameworks.executor import Reciter
from frameworks.serving import serve

site = Site()
site.app = build_a2a_app(Reciter(), runtime_url=f"{site.url}/")
serve(site)
