"""Agno's `A2AClient`. By default it posts JSON-RPC to paths such as `/v1/message:send`."""

from agno.client.a2a import A2AClient

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    client, context = A2AClient(url), None
    for text in texts:
        if streaming:
            events = [event async for event in client.stream_message(text, context_id=context)]
            context = events[0].context_id
            content = "".join(event.content for event in events if event.is_content)
            failed = any(event.event_type == "failed" for event in events)
        else:
            result = await client.send_message(text, context_id=context)
            context, content, failed = result.context_id, result.content, result.is_failed
        yield turn(error=f"failed: {content}") if failed else turn(content)


serve(converse)
