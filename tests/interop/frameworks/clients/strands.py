"""Strands' `A2AAgent`. It always streams, and it sends no context, so each turn stands alone."""

from strands.agent.a2a_agent import A2AAgent

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    agent = A2AAgent(url)
    for text in texts:
        result = await agent.invoke_async(text)
        said = "".join(block.get("text", "") for block in result.message["content"])
        failed = result.state.get("a2a_task_state") == "failed"
        yield turn(error=f"failed: {said}") if failed else turn(said)


serve(converse)
