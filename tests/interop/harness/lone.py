"""The agent of `agents/lone.py`, and plain HTTP calls to it through a gateway."""

import json
import ssl

import httpx

from harness.gateway import Gateway
from harness.processes import PATIENCE, Process, python
from harness.tasks import answer, message

# httpx would load the system's roots for every request, though these gateways speak plain HTTP.
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class LoneAgent(Process):
    def __init__(self, *arguments):
        super().__init__([*python("sdk-1.0", "agents.lone"), *map(str, arguments)])
        self._url = None

    @property
    def url(self):
        """Waits for the agent to listen."""
        self._url = self._url or self.expect(r"^at (\S+)")
        return self._url


def fronting(folder, url, settings=""):
    """A gateway with one agent, whose table `settings` continues."""
    return Gateway(folder, {}, "lone", f"[agents.lone]\nurl = {json.dumps(url)}\n{settings}")


def request(gateway, method, path, headers=None, **options):
    headers = {"A2A-Version": "1.0", **(headers or {})}
    url = gateway.origin + path
    return httpx.request(method, url, headers=headers, timeout=PATIENCE, verify=TLS, **options)


def post(gateway, sent, headers=None, **configuration):
    body = {"message": sent, "configuration": configuration}
    return request(gateway, "POST", "/message:send", headers, json=body)


def send(gateway, sent, headers=None, **configuration):
    reply = post(gateway, sent, headers, **configuration)
    assert reply.is_success, reply.text
    return reply.json()["task"]


def told(gateway, question, headers=None, **fields):
    """The agent's answer to `who` or `headers`."""
    return json.loads(answer(send(gateway, message(question, **fields), headers)))
