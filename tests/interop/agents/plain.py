"""An agent as tutorials write it: HTTP/1.0, one method, no tasks. It answers in upper case.

`hold KEY` is answered only after `release KEY`.
"""

import json
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event
from uuid import uuid4

released = defaultdict(Event)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/.well-known/agent.json":
            self.send_error(404)
            return
        self.answer({"name": "Plain", "url": url, "skills": [{"id": "shout", "name": "Shout"}]})

    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        envelope = {"jsonrpc": "2.0", "id": call["id"]}
        if call["method"] != "message/send":
            self.answer(envelope | {"error": {"code": -32601, "message": "No such method"}})
            return

        parts = call["params"]["message"]["parts"]
        text = "".join(part["text"] for part in parts if part.get("type") == "text")
        match text.split():
            case ["hold", key]:
                released[key].wait()
            case ["release", key]:
                released[key].set()
        parts = [{"type": "text", "text": text.upper()}]
        result = {"role": "agent", "parts": parts, "messageId": str(uuid4())}
        self.answer(envelope | {"result": result})

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
url = f"http://127.0.0.1:{server.server_port}"
print(json.dumps({"jsonrpc": url}), flush=True)
server.serve_forever()
