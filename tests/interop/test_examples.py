"""The three Python examples, run through a gateway, with a scripted model behind the writer."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.gateway import Gateway
from harness.processes import PATIENCE, ROOT, Process


def example(name):
    return [sys.executable, ROOT / "examples" / name]


def run(name, *arguments):
    command = [*example(name), *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE)


class ScriptedModel(BaseHTTPRequestHandler):
    """Answers with the instruction's first word around the prompt, so a reply shows its path."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        instruction, prompt = (message["content"] for message in request["messages"])
        if self.path != "/v1/chat/completions" or "forbidden" in prompt:
            self.send_error(400)
            return
        reply = {"role": "assistant", "content": f"{instruction.split()[0]}({prompt})"}
        choices = [{"index": 0, "message": reply, "finish_reason": "stop"}]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": request["model"], "choices": choices}).encode())


@pytest.fixture(scope="module")
def model_endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.fixture(scope="module")
def writer(model_endpoint, tmp_path_factory):
    """The writer's URL at a gateway."""
    options = ["--port", "0", "--endpoint", model_endpoint, "--model", "scripted"]
    with Process([*example("writer_agent.py"), *options]) as agent:
        agents = {"writer": agent.expect(r"(http://\S+)")}
        with Gateway(tmp_path_factory.mktemp("examples"), agents, "writer") as gateway:
            yield gateway.url("writer")


def test_the_grpc_client_prints_the_writers_draft(writer):
    done = run("grpc_client.py", writer, "tides")
    assert done.returncode == 0, done.stderr
    assert done.stdout == "Write(Topic: tides\nPoints:\nList(tides))\n"


def test_the_skill_client_picks_the_skill_that_fits(writer):
    done = run("skill_client.py", writer, "shorten", "A long text.")
    assert done.returncode == 0, done.stderr
    assert done.stdout == "Shorten(A long text.)\n"


def test_the_skill_client_names_the_skills_when_none_fits(writer):
    done = run("skill_client.py", writer, "translate", "Bonjour")
    assert (done.returncode, done.stdout) == (1, "")
    assert "draft, shorten" in done.stderr


@pytest.mark.parametrize("command", [["grpc_client.py"], ["skill_client.py", "draft"]], ids=str)
def test_a_failure_of_the_model_reaches_the_user(writer, command):
    name, *arguments = command
    done = run(name, writer, *arguments, "forbidden")
    assert (done.returncode, done.stdout) == (1, "")
    assert "the model failed" in done.stderr
    assert "Traceback" not in done.stderr
