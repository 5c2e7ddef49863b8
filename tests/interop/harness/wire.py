"""Calls an agent's JSON-RPC address with no SDK in between, to see exactly what it sends."""

import json
from contextlib import suppress
from dataclasses import dataclass

import httpx

from harness import legacy
from harness.processes import PATIENCE

METHODS = {
    "0.3": {"send": "message/send", "stream": "message/stream", "get": "tasks/get"},
    "1.0": {"send": "SendMessage", "stream": "SendStreamingMessage", "get": "GetTask"},
}
# Agno's card names only the path for streams, which takes no other method.
AGNO_PATHS = {"send": "message:send", "stream": "message:stream", "get": "tasks:get"}
EVENT_KEYS = {
    "task": "task",
    "message": "message",
    "status-update": "statusUpdate",
    "artifact-update": "artifactUpdate",
}


@dataclass
class Exchange:
    """An HTTP response. `replies` are its JSON values, and `event_names` their `event:` lines."""

    status: int
    media_type: str
    event_names: list
    replies: list
    is_complete: bool


class Wire:
    """Its `send`, `stream` and `get` work as those of `harness.client.Client` do."""

    def __init__(self, card_url):
        self.card = httpx.get(card_url, timeout=PATIENCE).raise_for_status().json()
        interface = self.card.get("supportedInterfaces", [self.card])[0]
        self.endpoint = interface["url"]
        self.version = interface["protocolVersion"][:3]

    def send(self, message):
        [event] = self.events(self.exchange("send", message=message))
        return event

    def stream(self, message):
        return self.events(self.exchange("stream", message=message))

    def get(self, task_id):
        [event] = self.events(self.exchange("get", id=task_id))
        return event.get("task", event)

    def exchange(self, operation, endpoint=None, **params):
        if self.version == "0.3":
            params = legacy.write_params(operation, params)
        url = endpoint or self.endpoint.replace(AGNO_PATHS["stream"], AGNO_PATHS[operation])
        method = METHODS[self.version][operation]
        call = {"jsonrpc": "2.0", "id": "call", "method": method, "params": params}
        accept = "text/event-stream" if operation == "stream" else "application/json"
        headers = {"A2A-Version": self.version, "Accept": accept}
        lines, is_complete = [], False
        with (
            httpx.stream("POST", url, json=call, headers=headers, timeout=PATIENCE) as response,
            suppress(httpx.RemoteProtocolError),
        ):
            for line in response.iter_lines():
                lines.append(line)
            is_complete = True

        def field(name):
            return [line.removeprefix(name).strip() for line in lines if line.startswith(name)]

        media_type = response.headers["content-type"].partition(";")[0]
        values = field("data:") if media_type == "text/event-stream" else ["".join(lines)]
        replies = [json.loads(value) for value in values]
        return Exchange(response.status_code, media_type, field("event:"), replies, is_complete)

    def events(self, exchange):
        results = [reply["result"] for reply in exchange.replies if "result" in reply]
        if self.version == "0.3":
            return [legacy.read_result("stream", result) for result in results]
        # LangGraph marks its 1.0 updates with a `kind`, as 0.3 does.
        return [{EVENT_KEYS[each["kind"]]: each} if "kind" in each else each for each in results]
