"""LiteLLM's A2A client, which speaks 0.3 and hands its user the protocol's own results."""

from uuid import uuid4

from a2a.compat.v0_3.types import SendMessageRequest, SendStreamingMessageRequest
from litellm.a2a_protocol import A2AClient

from frameworks.conversing import serve, turn


def text_of(holders):
    return "".join(part.get("text", "") for holder in holders for part in holder.get("parts", []))


def read(replies):
    """The artifacts' text, or else that of the last status."""
    if error := replies[-1].get("error"):
        return turn(error=error["message"])
    results = [reply["result"] for reply in replies]
    status = [result["status"] for result in results if "status" in result][-1]
    said = text_of([status.get("message", {})])
    if status["state"] != "completed":
        return turn(error=f"{status['state']}: {said}")
    artifacts = [
        artifact
        for result in results
        for artifact in result.get("artifacts", [result.get("artifact", {})])
    ]
    return turn(text_of(artifacts) or said)


def to_json(reply):
    if isinstance(reply, dict):
        return reply
    return reply.model_dump(mode="json", exclude_none=True, by_alias=True)


async def converse(url, card, streaming, texts):
    client, context = A2AClient(base_url=url), None
    for text in texts:
        message = {"role": "user", "parts": [{"kind": "text", "text": text}]}
        params = {"message": message | {"messageId": str(uuid4()), "contextId": context}}
        if streaming:
            request = SendStreamingMessageRequest(id="1", params=params)
            replies = [to_json(reply) async for reply in client.send_message_streaming(request)]
        else:
            replies = [
                to_json(await client.send_message(SendMessageRequest(id="1", params=params)))
            ]
        yield read(replies)
        context = replies[0].get("result", {}).get("contextId")


serve(converse)
