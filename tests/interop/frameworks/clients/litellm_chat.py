"""LiteLLM with an A2A agent as its chat model. It reads no card, and posts to the RPC address."""

import httpx
import litellm

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    async with httpx.AsyncClient() as http:
        endpoint = (await http.get(card)).json()["url"]
    messages = []
    for text in texts:
        messages.append({"role": "user", "content": text})
        reply = await litellm.acompletion(
            "a2a/remote", messages, api_base=endpoint, stream=streaming
        )
        if streaming:
            answer = "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
        else:
            answer = reply.choices[0].message.content
        messages.append({"role": "assistant", "content": answer})
        yield turn(answer)


serve(converse)
