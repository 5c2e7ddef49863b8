"""A LangGraph writing agent, served with the standard library in the plain A2A dialect.

It has one method, no tasks and no streams. Behind the gateway it gains all the rest.
"""

import argparse
import json
import os
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NotRequired, TypedDict
from uuid import uuid4

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from openai import OpenAIError
from pydantic import SecretStr

SKILLS = [
    {"id": "draft", "name": "Write a paragraph about a topic"},
    {"id": "shorten", "name": "Shorten a text to one sentence"},
]

Json = dict[str, Any]
Writer = Callable[[str, str], str]


class Work(TypedDict):
    skill: str
    text: str
    points: NotRequired[str]
    answer: NotRequired[str]


def build_writer(model: ChatOpenAI) -> Writer:
    """Returns `write(skill, text)`. A draft is planned first; shortening is one step."""

    def ask(instruction: str, text: str) -> str:
        return model.invoke([("system", instruction), ("user", text)]).text.strip()

    def plan(state: Work) -> dict[str, str]:
        return {"points": ask("List three short points about the topic.", state["text"])}

    def draft(state: Work) -> dict[str, str]:
        brief = f"Topic: {state['text']}\nPoints:\n{state['points']}"
        return {"answer": ask("Write one short paragraph that makes these points.", brief)}

    def shorten(state: Work) -> dict[str, str]:
        return {"answer": ask("Shorten the text to one sentence.", state["text"])}

    def first_step(state: Work) -> str:
        return "shorten" if state["skill"] == "shorten" else "plan"

    steps = StateGraph(Work).add_sequence([plan, draft]).add_node(shorten)
    graph = steps.add_conditional_edges(START, first_step).compile()
    return lambda skill, text: str(graph.invoke(Work(skill=skill, text=text))["answer"])


def error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


def answer(call: Json, write: Writer) -> Json:
    """The `result` or `error` for one JSON-RPC call."""
    if call.get("method") != "message/send":
        return error(-32601, "the only method is message/send")
    try:
        message = call["params"]["message"]
        text = "\n".join(part["text"] for part in message["parts"] if part.get("type") == "text")
        skill = (message.get("metadata") or {}).get("skill", "draft")
    except (AttributeError, KeyError, TypeError):
        return error(-32602, "params.message.parts must be a list of parts")
    if not text.strip():
        return error(-32602, "the message has no text")
    try:
        parts = [{"type": "text", "text": write(skill, text)}]
    except OpenAIError as cause:
        return error(-32603, f"the model failed: {cause}")
    return {"result": {"role": "agent", "parts": parts, "messageId": str(uuid4())}}


def serve(port: int, write: Writer) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path in ("/.well-known/agent-card.json", "/.well-known/agent.json"):
                self.send_json({"name": "Writer", "url": url, "skills": SKILLS})
            else:
                self.send_error(404)

        def do_POST(self) -> None:
            try:
                call = dict(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            except (TypeError, ValueError):
                self.send_error(400, "send a JSON object with a Content-Length")
            else:
                self.send_json({"jsonrpc": "2.0", "id": call.get("id"), **answer(call, write)})

        def send_json(self, value: Json) -> None:
            body = json.dumps(value).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        print(f"The writer is listening on {url}", flush=True)
        server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoint", required=True, help="an OpenAI-compatible URL, up to /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--port", type=int, default=9999)
    options = parser.parse_args()

    # Local servers take any key, but the client insists on having one.
    key = SecretStr(os.environ.get("OPENAI_API_KEY", "none"))
    model = ChatOpenAI(
        base_url=options.endpoint, model=options.model, api_key=key, max_completion_tokens=400
    )
    serve(options.port, build_writer(model))


if __name__ == "__main__":
    main()
