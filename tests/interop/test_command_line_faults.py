"""The client commands with bad input, and with agents that misbehave as no SDK does."""

import json
import socket
import subprocess
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from harness import command as codes
from harness.command import Command
from harness.processes import PATIENCE

IDS = {"taskId": "t1", "contextId": "c1"}
NOISE = "\x1b]0;title\x07\x1b[2J\x9b1m\rover"


class Handler(BaseHTTPRequestHandler):
    """JSON-RPC 1.0 that answers each method from `server.answers`, where a list is a stream."""

    def do_GET(self):
        self.server.requests.append(self)
        self.answer("application/json", json.dumps(self.server.card))

    def do_POST(self):
        self.call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        match self.server.answers.get(self.call["method"]):
            case int(status):
                self.send_error(status)
            case list(events):
                frames = (f"data: {json.dumps({'result': event})}\n\n" for event in events)
                self.answer("text/event-stream", "".join(frames))
            case None:
                error = {"error": {"code": -32001, "message": "No such task"}}
                self.answer("application/json", json.dumps(error))
            case result:
                self.answer("application/json", json.dumps({"result": result}))

    def answer(self, content_type, body):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def agent():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        interface = {"url": server.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        server.card = {
            "name": "Odd",
            "supportedInterfaces": [interface],
            "capabilities": {"streaming": True},
        }
        server.answers = {"SendStreamingMessage": [{"task": task("COMPLETED", {"text": "ok"})}]}
        server.requests = []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def nowhere():
    """The URL of a port that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def message(text):
    return {"messageId": f"m-{text}", "role": "ROLE_AGENT", "parts": [{"text": text}]}


def status(state, text=None):
    return {"state": f"TASK_STATE_{state}"} | ({"message": message(text)} if text else {})


def task(state, *parts):
    artifacts = [{"artifactId": "a", "parts": parts}] if parts else []
    return {"id": "t1", "contextId": "c1", "status": status(state), "artifacts": artifacts}


def chunk(text, append=False):
    artifact = {"artifactId": "a", "parts": [{"text": text}]}
    return {"artifactUpdate": IDS | {"artifact": artifact, "append": append}}


def update(state, text=None):
    return {"statusUpdate": IDS | {"status": status(state, text)}}


BEGUN = {"task": task("WORKING")}
STREAMS = {
    "ends early": [BEGUN, chunk("the wh")],
    "has no artifact": [BEGUN, update("COMPLETED")],
    "replaces a draft": [BEGUN, chunk("a draft"), chunk("the whole answer"), update("COMPLETED")],
    "splits a message": [{"message": message("the whole ")}, {"message": message("answer")}],
}


@pytest.mark.parametrize("stream", STREAMS)
def test_the_answer_is_whole_and_comes_once(cli, agent, stream):
    stored = task("COMPLETED", {"text": "the whole answer"})
    agent.answers = {"SendStreamingMessage": STREAMS[stream], "GetTask": stored}
    assert cli.out("send", agent.url, "hi") == "the whole answer"
    assert cli.on_terminal("send", agent.url, "hi").count("the whole answer\n") == 1


@pytest.mark.parametrize("where", ["status", "history"])
def test_a_message_is_the_answer_of_a_task_without_artifacts(cli, agent, where):
    said = {"status": status("COMPLETED", "words"), "history": [message("words")]}
    agent.answers["SendStreamingMessage"] = [{"task": task("COMPLETED") | {where: said[where]}}]
    assert cli.out("send", agent.url, "hi") == "words"


def test_a_second_turn_prints_only_its_own_answer(cli, agent):
    earlier = task("INPUT_REQUIRED", {"text": "first"})
    new = {"artifactId": "b", "parts": [{"text": "second"}]}
    later = task("COMPLETED") | {"artifacts": [*earlier["artifacts"], new]}
    agent.answers = {"GetTask": earlier, "SendStreamingMessage": [{"task": later}]}
    assert cli.out("send", agent.url, "--task", "t1", "more") == "second"
    assert agent.requests[-1].call["params"]["message"].items() >= IDS.items()


@pytest.mark.parametrize(
    ("answers", "code", "words"),
    [
        ({"SendStreamingMessage": 401}, codes.DENIED, "--token"),
        ({"SendStreamingMessage": 503}, codes.UNREACHABLE, "503"),
        ({"SendStreamingMessage": []}, codes.UNREACHABLE, "may have reached the agent"),
        ({"SendStreamingMessage": [BEGUN]}, codes.REFUSED, "no longer knows"),
        ({"SendStreamingMessage": [BEGUN], "GetTask": 403}, codes.DENIED, "--token"),
    ],
)
def test_trouble_is_not_a_failed_task_and_cancels_nothing(cli, agent, answers, code, words):
    agent.answers = answers
    assert words in cli.err("send", agent.url, "hi", code=code)
    methods = [request.call["method"] for request in agent.requests if request.command == "POST"]
    assert [method for method in methods if method != "GetTask"] == ["SendStreamingMessage"]


def test_control_sequences_reach_a_pipe_but_no_terminal(cli, agent):
    noisy = task("COMPLETED", {"text": NOISE}, {"data": [NOISE]}) | {"contextId": NOISE}
    agent.card |= {"name": NOISE, "skills": [{"id": NOISE, "examples": [NOISE]}]}
    agent.answers = {
        "SendStreamingMessage": [
            BEGUN,
            update("WORKING", NOISE),
            chunk(NOISE),
            update("COMPLETED"),
        ],
        "GetTask": noisy,
        "ListTasks": {"tasks": [noisy]},
    }
    answer, progress = cli.run("send", agent.url, "hi")
    assert answer.startswith(NOISE)

    commands = [["card"], ["list"], ["send", "hi"], ["get", "t1"], ["watch", "t1"]]
    screens = [
        cli.on_terminal(name, agent.url, *rest, *flags)
        for name, *rest in commands
        for flags in [[], ["--json"]]
    ]
    for shown in [progress, *screens]:
        assert r"\u001b[2J\u009b1m" in shown
        assert shown.replace("\n", "").isprintable()


def test_saving_replaces_nothing_and_stays_in_the_folder(cli, agent):
    out, mine = cli.folder / "out", cli.folder / "mine.txt"
    out.mkdir()
    mine.write_text("mine")
    (out / "kept.txt").write_text("kept")
    (out / "link.txt").symlink_to(cli.folder / "absent.txt")
    names = ["../mine.txt", str(mine), "kept.txt", "link.txt", ".hidden"]
    parts = [{"raw": b64encode(b"theirs").decode(), "filename": name} for name in names]
    agent.answers["SendStreamingMessage"] = [{"task": task("COMPLETED", *parts)}]

    cli.run("send", agent.url, "hi", "--save", "out")
    files = [path for path in cli.folder.rglob("*") if path.is_file()]
    written = {str(path.relative_to(out)) for path in files if path.read_text() == "theirs"}
    assert written == {"mine.txt", "mine-2.txt", "kept-2.txt", "link-2.txt", "hidden"}
    assert "mine.txt" in cli.err("send", agent.url, "hi", "--save", mine, code=codes.CANNOT_WRITE)


def test_a_message_carries_what_the_flags_say(cli, agent):
    files = ["-f", "-;type=text/csv", "-f", f"{agent.url}/a.pdf?v=1"]
    flags = ["--metadata", '{"k": 1}', "--accept", "text/plain", "--extension", "urn:x"]
    cli.run("send", agent.url, *files, "-d", "[9007199254740993]", *flags, stdin=b"a,b")
    request = agent.requests[-1]
    assert request.call["params"]["message"]["parts"] == [
        {"raw": "YSxi", "mediaType": "text/csv"},
        {"url": f"{agent.url}/a.pdf?v=1", "filename": "a.pdf", "mediaType": "application/pdf"},
        {"data": [9007199254740993]},
    ]
    assert request.call["params"]["message"]["metadata"] == {"k": 1}
    assert request.call["params"]["configuration"]["acceptedOutputModes"] == ["text/plain"]
    assert request.headers["A2A-Extensions"] == "urn:x"


def test_credentials_come_from_flags_or_the_environment_and_stay_out_of_help(cli, agent):
    names = ["A2A_TOKEN", "A2A_API_KEY", "A2A_GATEWAY_ADMIN_TOKEN"]
    cli.env |= dict.fromkeys(names, "hush") | {"A2A_HEADERS": "X-A: hush\r\nX-B: b"}
    cli.run("send", agent.url, "hi", "--token", "flag")
    sent = [
        agent.requests[-1].headers[name] for name in ["Authorization", "X-API-Key", "X-A", "X-B"]
    ]
    assert sent == ["Bearer flag", "hush", "hush", "b"]
    cli.run("dead-letters", "list", "--admin-url", agent.url)
    assert agent.requests[-1].headers["Authorization"] == "Bearer hush"

    for command in ["card", "send", "get", "list", "watch", "cancel", "dead-letters"]:
        shown = cli.out(command, "--help")
        assert "hush" not in shown
        assert f"a2a-gateway {command} " in shown.partition("Example")[2]


@pytest.mark.parametrize(
    ("location", "sent"),
    [("header", "\nKey: hush"), ("cookie", "key=hush"), ("query", "?key=hush")],
)
def test_an_api_key_goes_where_the_card_says(cli, agent, location, sent):
    scheme = {"apiKeySecurityScheme": {"location": location, "name": "key"}}
    agent.card["securitySchemes"] = {"key": scheme}
    cli.run("send", agent.url, "hi", "--api-key", "hush")
    assert sent in f"{agent.requests[-1].path}\n{agent.requests[-1].headers}"


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        ([], b"", "nothing to send"),
        ([], b"\xff\xfe", "stdin: is UTF-16"),
        (["-", "-f", "-"], b"x", "stdin: can be read only once"),
        (["-f", "missing.png"], b"", "missing.png: No such file"),
        (["-f", "."], b"", "Is a directory"),
        (["-f", "/dev/zero"], b"", "limit of 32 MiB"),
        (["-f", "-;type=png"], b"", "not a media type"),
        (["-d", "{city}"], b"", "--data: invalid JSON"),
        (["hi", "--metadata", "[]"], b"", "--metadata"),
        (["hi", "--binding", "soap"], b"", "use jsonrpc, rest or grpc"),
        (["hi", "-H", "hush"], b"", "expected NAME: VALUE"),
        (["hi", "--timeout", "5"], b"", "not a duration"),
        (["hi", "--task", ""], b"", "--task"),
    ],
)
def test_bad_input_is_named_and_sends_nothing(cli, agent, arguments, stdin, words):
    complaint = cli.err("send", agent.url, *arguments, stdin=stdin, code=codes.USAGE)
    assert words in complaint
    assert "hush" not in complaint
    assert agent.requests == []


def test_a_server_that_is_not_there(cli, nowhere):
    commands = [["card"], ["list"], ["send", "hi"], ["get", "1"], ["watch", "1"], ["cancel", "1"]]
    for name, *rest in commands:
        assert nowhere in cli.err(name, nowhere, *rest, code=codes.UNREACHABLE)
    admin = ["dead-letters", "list", "--admin-url", nowhere]
    assert nowhere in cli.err(*admin, code=codes.UNREACHABLE)
    assert "http://" in cli.err("card", "no url", code=codes.USAGE)


def test_pages_that_repeat_end_the_list(cli, agent):
    agent.answers["ListTasks"] = {"tasks": [task("WORKING")], "nextPageToken": "same"}
    assert "circle" in cli.err("list", agent.url, "--all", code=codes.UNREACHABLE)


def test_a_closed_pipe_ends_a_command_quietly(cli, agent):
    with cli.start("send", agent.url, "--quiet") as send:
        send.stdout.close()
        send.stdin.write(b"hi")
        send.stdin.close()
        assert (send.wait(PATIENCE), send.stderr.read()) == (codes.CLOSED_PIPE, b"")


def test_completions_work_in_bash(cli):
    script = cli.out("completions", "bash")
    script += """
        COMP_WORDS=(a2a-gateway send --no-w) COMP_CWORD=2
        $(complete -p a2a-gateway | grep -o '_a2a[^ ]*') a2a-gateway --no-w send
        echo "${COMPREPLY[@]}"
    """
    assert subprocess.check_output(["bash"], input=script, text=True) == "--no-wait\n"
