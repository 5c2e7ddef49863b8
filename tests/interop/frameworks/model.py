"""OpenAI's chat completions API, answering from `agents/recital.py`. It prints `{"model": url}`."""

import asyncio
import json
import re
from uuid import uuid4

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from agents.hosting import Site, host
from agents.recital import ModelError, cues, recite

USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(each["text"] for each in content)


def deltas_for(request):
    """The answer, as the `delta` of each chunk."""
    if "a2a_ids" in json.dumps(request.get("response_format")):
        return [{"content": json.dumps(decide_for_crew(request))}]
    tokens = recite(text_of(each) for each in request["messages"] if each["role"] == "user")
    if any(tool["function"]["name"] == "final_answer" for tool in request.get("tools") or []):
        # BeeAI takes an answer only as a call of this tool.
        call = {"name": "final_answer", "arguments": json.dumps({"response": "".join(tokens)})}
        return [{"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": call}]}]
    return [{"content": token} for token in tokens]


def decide_for_crew(request):
    """A CrewAI agent's next step: pass the cue on, until its prompt shows the remote answer."""
    prompt = "\n".join(map(text_of, request["messages"]))
    if answers := re.findall(r"You said: [a-z, ]+", prompt):
        return {"is_a2a": False, "a2a_ids": [], "message": answers[-1]}
    remote = re.search(r'http://127\.0\.0\.1[^"]+', json.dumps(request["response_format"]))
    return {"is_a2a": True, "a2a_ids": [remote[0]], "message": cues([prompt])[0]}


async def complete(http_request):
    request = await http_request.json()
    try:
        deltas = deltas_for(request)
    except ModelError as error:
        # Clients retry a 5xx with a backoff, but not a 400.
        return JSONResponse({"error": {"message": str(error)}}, 400)

    head = {"id": f"chatcmpl-{uuid4().hex}", "created": 1, "model": request["model"]}
    calls = deltas[0].get("tool_calls")
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    if not request.get("stream"):
        whole = deltas[0] if calls else {"content": "".join(each["content"] for each in deltas)}
        choice = end | {"message": {"role": "assistant", **whole}}
        return JSONResponse(
            head | {"object": "chat.completion", "choices": [choice], "usage": USAGE}
        )

    chunks = [{"choices": [{"index": 0, "delta": {"role": "assistant", **d}}]} for d in deltas]
    chunks.append({"choices": [end | {"delta": {}}], "usage": USAGE})
    lines = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]

    async def events():
        for line in [*lines, "[DONE]"]:
            yield f"data: {line}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


site = Site()
site.app = Starlette(routes=[Route("/chat/completions", complete, methods=["POST"])])
asyncio.run(host({"model": site}))
