"""Clients as people write them without an SDK: JSON-RPC over urllib, with no version header."""

import json
from urllib.request import Request, urlopen
from uuid import uuid4

from harness.processes import PATIENCE


def post(url, method, params):
    body = {"jsonrpc": "2.0", "id": "q1", "method": method, "params": params}
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    return urlopen(request, timeout=PATIENCE)


def call(url, method, params):
    with post(url, method, params) as response:
        return json.load(response)


def user_says(text):
    return {"role": "user", "parts": [{"type": "text", "text": text}]}


def typed_text(holder):
    return "".join(part["text"] for part in holder["parts"] if part.get("type") == "text")


def ask_plainly(url, text):
    """The plain dialect: a message with neither `messageId` nor `kind`."""
    return call(url, "message/send", {"message": user_says(text)})


class Task01:
    """One task in A2A 0.1, where the client picks the ids."""

    def __init__(self, url):
        self.url, self.id, self.session_id = url, f"task-{uuid4()}", f"session-{uuid4()}"

    def send(self, text):
        return call(self.url, "tasks/send", self._params(text))["result"]

    def send_subscribe(self, text):
        with post(self.url, "tasks/sendSubscribe", self._params(text)) as response:
            for line in response:
                if line.startswith(b"data:"):
                    yield json.loads(line.removeprefix(b"data:"))["result"]

    def get(self):
        return call(self.url, "tasks/get", {"id": self.id})

    def cancel(self):
        return call(self.url, "tasks/cancel", {"id": self.id})

    def _params(self, text):
        unset = {"pushNotification": None, "historyLength": None, "metadata": None}
        return {"id": self.id, "sessionId": self.session_id, "message": user_says(text), **unset}
