"""An A2A 1.0 agent that counts the messages that reach it, and a webhook receiver at `/hook`.

| message | what its task does |
|---|---|
| `work` | sends the chunks of `WORK` over half a second, and completes |
| `hold` | sends `one `, and after `release` sends `two` and completes |
| `ask` | asks for input |
| `fail` | fails |
| `reverse` | returns the bytes of its second part in reverse order, and completes |
| any follow-up | sends the follow-up's text, and completes |

Tasks go on whether or not anyone listens.
"""

import base64
import json
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

WORK = "abcde"
ENDS_TURN = {"COMPLETED", "FAILED", "CANCELED", "INPUT_REQUIRED"}


class Job:
    def __init__(self):
        self.ids = {"taskId": str(uuid4()), "contextId": str(uuid4())}
        self.state, self.text, self.events = "WORKING", [], []
        self.files = []
        self.changed = threading.Condition()

    def snapshot(self):
        with self.changed:
            artifacts = [{"artifactId": "out", "parts": [{"text": text} for text in self.text]}]
            return {
                "id": self.ids["taskId"],
                "contextId": self.ids["contextId"],
                "status": {"state": f"TASK_STATE_{self.state}"},
                "artifacts": (artifacts if self.text else []) + self.files,
            }

    def _emit(self, kind, **fields):
        self.events.append({kind: self.ids | fields})
        self.changed.notify_all()

    def say(self, text, then=None):
        with self.changed:
            artifact = {"artifactId": "out", "parts": [{"text": text}]}
            self._emit("artifactUpdate", artifact=artifact, append=bool(self.text))
            self.text.append(text)
            if then:
                self.become(then)

    def attach(self, content: bytes) -> None:
        self.attach_part({"raw": base64.b64encode(content).decode()})

    def attach_part(self, part: dict[str, str]) -> None:
        """Sends a file as an artifact of its own."""
        with self.changed:
            self.files.append({"artifactId": f"file-{len(self.files)}", "parts": [part]})
            self._emit("artifactUpdate", artifact=self.files[-1])

    def become(self, state):
        with self.changed:
            self.state = state
            self._emit("statusUpdate", status={"state": f"TASK_STATE_{state}"})

    def work(self):
        for letter in WORK:
            time.sleep(0.1)
            self.say(letter)
        self.become("COMPLETED")

    def follow(self):
        with self.changed:
            opening, seen, is_over = self.snapshot(), len(self.events), self.state in ENDS_TURN
        yield {"task": opening}
        while not is_over:
            with self.changed:
                while len(self.events) == seen:
                    self.changed.wait()
                news, seen, is_over = self.events[seen:], len(self.events), self.state in ENDS_TURN
            yield from news


class Witness(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.arrivals, self.jobs, self.by_message = Counter(), {}, {}
        # The event ids that each task's webhook was sent and took.
        self.notified = defaultdict(list)
        self.takes_notifications = True
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def remember(self, snapshot):
        """Takes up a task of an earlier run."""
        job = self.jobs[snapshot["id"]] = Job()
        job.ids = {"taskId": snapshot["id"], "contextId": snapshot["contextId"]}
        job.state = snapshot["status"]["state"].removeprefix("TASK_STATE_")
        job.text = [
            part["text"] for artifact in snapshot["artifacts"] for part in artifact["parts"]
        ]
        return job

    def release(self, message):
        self.by_message[message["messageId"]].say("two", then="COMPLETED")

    def receive(self, message):
        text = message["parts"][0]["text"]
        job = self.jobs.get(message.get("taskId")) or Job()
        with self.lock:
            self.arrivals[message["messageId"]] += 1
            self.jobs[job.ids["taskId"]] = self.by_message[message["messageId"]] = job
        if message.get("taskId"):
            job.say(text, then="COMPLETED")
        elif text == "work":
            threading.Thread(target=job.work, daemon=True).start()
        elif text == "hold":
            job.say("one ")
        elif text == "reverse":
            job.attach(base64.b64decode(message["parts"][1]["raw"])[::-1])
            job.become("COMPLETED")
        else:
            job.become({"ask": "INPUT_REQUIRED", "fail": "FAILED"}[text])
        return job


class Handler(BaseHTTPRequestHandler):
    def handle(self):
        # Gateways are killed in the middle of their requests.
        with suppress(ConnectionError, json.JSONDecodeError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        rpc = {"url": self.server.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        card = {"name": "Witness", "supportedInterfaces": [rpc]}
        self.answer(card | {"capabilities": {"streaming": True}})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/hook":
            return self.take_notification(body)
        params, envelope = body["params"], {"jsonrpc": "2.0", "id": body["id"]}
        if "message" in params:
            job = self.server.receive(params["message"])
        else:
            job = self.server.jobs[params["id"]]
        if body["method"] == "CancelTask":
            job.become("CANCELED")
        if body["method"] == "SendMessage":
            return self.answer(envelope | {"result": {"task": job.snapshot()}})
        if body["method"] in ("GetTask", "CancelTask"):
            return self.answer(envelope | {"result": job.snapshot()})
        self.begin(200, "text/event-stream")
        for result in job.follow():
            self.wfile.write(f"data: {json.dumps(envelope | {'result': result})}\n\n".encode())
        return None

    def take_notification(self, body):
        if not self.server.takes_notifications:
            return self.answer({}, 503)
        [update] = body.values()
        self.server.notified[update["taskId"]].append(int(self.headers["A2A-Event-Id"]))
        return self.answer({})

    def begin(self, status, media_type):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()

    def answer(self, body, status=200):
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())
