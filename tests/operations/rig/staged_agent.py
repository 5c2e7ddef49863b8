"""An agent whose stream a test writes event by event, for what an SDK would not send or keep."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.processes import PATIENCE


def status(state, text=None, **fields):
    """`fields` go into the event, beside its status."""
    change = {"state": "TASK_STATE_" + state.upper().replace("-", "_")}
    if text is not None:
        parts = [{"text": text}]
        change["message"] = {"messageId": str(uuid.uuid4()), "role": "ROLE_AGENT", "parts": parts}
    return {"statusUpdate": {"status": change, **fields}}


def artifact(*parts, append=False, **fields):
    """`fields` go into the artifact."""
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    content = {"artifactId": "answer", "parts": parts, **fields}
    return {"artifactUpdate": {"artifact": content, "append": append}}


COMPLETED = status("completed")


class StagedAgent:
    """Speaks JSON-RPC 1.0. It keeps no tasks, and leaves every cancel unanswered."""

    def __init__(self):
        self.name = f"staged-{uuid.uuid4().hex[:8]}"
        self.scripts = {}
        # The header `A2A-Parent-Task` of each message, with which an agent would delegate.
        self.links = []
        self.stopping = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.agent = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.server.shutdown()
        self.server.server_close()

    def stage(self, *steps):
        """Gives the text that plays these steps: events to send, or `threading.Event`s to await."""
        text = f"play {uuid.uuid4().hex[:8]}"
        self.scripts[text] = steps
        return text


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.agent.url
        card = {
            "name": "Staged",
            "description": "Sends what a test has staged.",
            "version": "1",
            "supportedInterfaces": [
                {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            ],
            "capabilities": {"streaming": True},
            "defaultInputModes": ["*/*"],
            "defaultOutputModes": ["*/*"],
            "skills": [],
        }
        self.begin("application/json")
        self.wfile.write(json.dumps(card).encode())

    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        envelope = {"jsonrpc": "2.0", "id": call["id"]}
        if call["method"] == "SendStreamingMessage":
            self.play(envelope, call["params"]["message"]["parts"][0]["text"])
        elif call["method"] == "CancelTask":
            self.server.agent.stopping.wait(PATIENCE)
        else:
            error = {"code": -32001, "message": "Task not found"}
            self.begin("application/json")
            self.wfile.write(json.dumps(envelope | {"error": error}).encode())

    def play(self, envelope, text):
        task_id, context_id = str(uuid.uuid4()), str(uuid.uuid4())

        def send(result):
            self.wfile.write(f"data: {json.dumps(envelope | {'result': result})}\n\n".encode())

        self.server.agent.links.append(self.headers["A2A-Parent-Task"])
        self.begin("text/event-stream")
        working = {"state": "TASK_STATE_WORKING"}
        send({"task": {"id": task_id, "contextId": context_id, "status": working}})
        for step in self.server.agent.scripts[text]:
            if isinstance(step, threading.Event):
                step.wait(PATIENCE)
            else:
                [(kind, event)] = step.items()
                send({kind: {"taskId": task_id, "contextId": context_id, **event}})

    def begin(self, media_type):
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.end_headers()

    def log_message(self, *_):
        pass
