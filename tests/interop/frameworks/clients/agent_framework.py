"""The `A2AAgent` of Microsoft's Agent Framework, in one session."""

import httpx
from a2a.client import A2ACardResolver
from agent_framework.a2a import A2AAgent

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    async with httpx.AsyncClient() as http:
        agent = A2AAgent(agent_card=await A2ACardResolver(http, url).get_agent_card(), url=url)
    session = agent.create_session()
    for text in texts:
        if streaming:
            updates = agent.run(text, session=session, stream=True)
            yield turn("".join([update.text async for update in updates]))
        else:
            yield turn((await agent.run(text, session=session)).text)


serve(converse)
