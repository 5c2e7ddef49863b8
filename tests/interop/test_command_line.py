"""The client commands against the SDKs' agents, both directly and through the gateway."""

import json
import re
import signal
from uuid import uuid4

import pytest

from harness import command as codes
from harness.certificates import Authority
from harness.command import Command, read_until
from harness.gateway import Gateway
from harness.peers import BINDINGS
from harness.processes import PATIENCE

CURRENT = [f"py10-{binding}" for binding in BINDINGS]
OLD = [f"py03-{binding}" for binding in BINDINGS]
THROUGH_GATEWAY = [f"gateway/py10-grpc/{binding}" for binding in BINDINGS]
THROUGH_GATEWAY.append("gateway/py03-jsonrpc/jsonrpc")

everywhere = pytest.mark.parametrize(
    "agent", [*CURRENT, "py10-rest-polled", *OLD, *THROUGH_GATEWAY], indirect=True
)
both_ways = pytest.mark.parametrize("agent", [CURRENT[0], THROUGH_GATEWAY[0]], indirect=True)


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def agent(request, agents, gateway):
    """The arguments that name an agent."""
    match request.param.split("/"):
        case ["gateway", name, binding]:
            return [gateway.url(name), "--binding", binding]
        case _:
            return [agents[request.param]]


def ids(progress):
    return re.search(r"^task (\S+), context (\S+)$", progress, re.MULTILINE).groups()


@everywhere
def test_card(cli, agent):
    assert "skill script: Script" in cli.out("card", *agent)
    card = cli.json("card", *agent)
    assert card["skills"][0]["id"] == "script"
    assert card["supportedInterfaces"][0]["protocolBinding"] in BINDINGS.values()


@everywhere
def test_send_prints_the_answer_alone_and_ids_that_get_knows(cli, agent):
    answer, progress = cli.run("send", *agent, "count")
    assert answer == "one two three"
    assert progress.endswith("completed\n")

    task, context = ids(progress)
    shown = cli.out("get", *agent, task, "--history")
    assert re.search(rf"task +{task}\ncontext +{context}\nstate +completed\n", shown)
    assert "--- user\ncount\n" in shown
    assert shown.endswith("--- artifact answer\none two three\n")
    assert cli.out("watch", *agent, task) == "one two three"
    assert cli.out("send", *agent, "ping") == "pong"


@everywhere
def test_a_second_turn(cli, agent):
    question, progress = cli.run("send", *agent, "ask", code=codes.NEEDS_INPUT)
    task, context = ids(progress)
    assert question == "Which city?"
    assert f"--task {task}" in progress

    answer, progress = cli.run("send", *agent, "--task", task, "Oslo")
    assert (answer, ids(progress)) == ("Sunny in Oslo", (task, context))
    assert f"--context {context}" in cli.err("send", *agent, "-t", task, "x", code=codes.REFUSED)

    later = cli.json("send", *agent, "--context", context, "count")["task"]
    assert later["id"] != task
    assert later["contextId"] == context
    assert {message["taskId"] for message in later["history"]} == {later["id"]}
    [stored] = cli.json("get", *agent, later["id"])["artifacts"]
    # Whether a polled agent's chunks are joined depends on how many of them one read brings.
    for artifact in (stored, *later["artifacts"]):
        assert "".join(part["text"] for part in artifact["parts"]) == "one two three"


@everywhere
def test_failures_have_their_own_exit_codes(cli, agent):
    assert "failed: Out of ink." in cli.err("send", *agent, "fail", "-q", code=codes.FAILED)
    for command in ["get", "watch", "cancel"]:
        assert "error: " in cli.err(command, *agent, str(uuid4()), code=codes.REFUSED)


@everywhere
def test_files_and_data_come_back_unchanged(cli, agent):
    picture = bytes(range(256))
    (cli.folder / "dot.png").write_bytes(picture)
    (cli.folder / "order.json").write_bytes(b'\xef\xbb\xbf{\r\n"city": "Oslo"\r\n}\r\n')
    arguments = ["send", *agent, "-", "--file", "dot.png", "--data", "@order.json"]

    assert cli.out(*arguments, stdin="héllo\n".encode()) == 'héllo\n{"city":"Oslo"}\n'
    assert (cli.folder / "a2a-artifacts/dot.png").read_bytes() == picture

    task = cli.json(*arguments, stdin=b"hi")["task"]
    assert task["artifacts"][0]["parts"][1]["mediaType"] == "image/png"
    cli.run("get", *agent, task["id"], "--save", "out")
    saved = {path.name: path.read_bytes() for path in (cli.folder / "out").iterdir()}
    assert saved == {"answer.txt": b"hi", "dot.png": picture, "answer.json": b'{"city":"Oslo"}'}


@everywhere
def test_no_wait_then_watch(cli, agent):
    key = uuid4()
    task = cli.out("send", *agent, f"hold {key}", "--no-wait").strip()
    with cli.start("watch", *agent, task) as watch:
        read_until(watch.stderr, "receiving answer")
        cli.run("send", *agent, f"release {key}")
        assert watch.communicate(timeout=PATIENCE)[0] == b"before after"
        assert watch.returncode == codes.COMPLETED


@everywhere
def test_cancel_ends_a_waiting_send(cli, agent):
    with cli.start("send", *agent, f"hold {uuid4()}") as send:
        task, _ = ids(read_until(send.stderr, "receiving answer"))
        assert re.search("state +canceled", cli.out("cancel", *agent, task))
        assert send.wait(PATIENCE) == codes.FAILED


@both_ways
def test_ctrl_c_and_a_timeout_leave_the_task_running(cli, agent):
    key = uuid4()
    with cli.start("send", *agent, f"hold {key}") as send:
        task, _ = ids(read_until(send.stderr, "receiving answer"))
        send.send_signal(signal.SIGINT)
        assert send.wait(PATIENCE) == codes.INTERRUPTED
    assert "timed out" in cli.err("watch", *agent, task, "--timeout=200ms", code=codes.TIMED_OUT)
    cli.run("send", *agent, f"release {key}")
    assert cli.out("watch", *agent, task) == "before after"


@pytest.mark.parametrize("agent", CURRENT + THROUGH_GATEWAY, indirect=True)
def test_list_filters_and_pages(cli, agent):
    first, context = ids(cli.run("send", *agent, "one")[1])
    second = cli.json("send", *agent, "-c", context, "two")["task"]["id"]
    failed = cli.json("send", *agent, "-c", context, "fail", code=codes.FAILED)["task"]["id"]

    def listed(*filters):
        page = cli.json("list", *agent, "--context", context, *filters)
        return [task["id"] for task in page.get("tasks", [])], page.get("nextPageToken")

    newest, token = listed("--limit", "2")
    assert newest == [failed, second]
    assert listed("--page-token", token) == ([first], "")
    assert listed("--state", "Failed", "--since", "1h") == ([failed], "")
    assert listed("--since", "2999-01-01") == ([], "")
    rows = [row.split()[:2] for row in cli.out("list", *agent, "-c", context).splitlines()]
    assert rows[:3] == [["TASK", "STATE"], [failed, "failed"], [second, "completed"]]


@pytest.mark.parametrize("agent", OLD, indirect=True)
def test_an_old_agent_cannot_list(cli, agent):
    assert "came with A2A 1.0" in cli.err("list", *agent, code=codes.REFUSED)


@pytest.mark.parametrize("agent", ["py02-jsonrpc", "js03-jsonrpc", "hand01-jsonrpc"], indirect=True)
def test_older_and_other_sdks(cli, agent):
    task, _ = ids(cli.run("send", *agent, "ask", code=codes.NEEDS_INPUT)[1])
    assert cli.out("send", *agent, "--task", task, "Oslo") == "Sunny in Oslo"


def test_an_agent_without_tasks(cli, agents):
    assert cli.run("send", agents["plain-jsonrpc"], stdin=b"quiet") == ("QUIET", "")
    assert cli.out("send", agents["plain-jsonrpc"], "at", "once", "--no-wait") == "AT ONCE"


def test_a_gateway_runs_a_repeated_message_once(cli, gateway):
    arguments = ["send", gateway.url("py10-rest"), "ids", "--message-id", str(uuid4())]
    assert json.loads(cli.out(*arguments)) == json.loads(cli.out(*arguments))


def test_a_gateway_with_tls_and_credentials(cli, agents):
    authority = Authority(cli.folder, "ca")
    authority.issue_for_loopback("server")
    authority.issue("client")
    settings = """
        [tls]
        cert = "server.pem"
        key = "server.pem"
        client_ca = "ca.pem"
        [auth]
        api_key_in = ["header:X-Key"]
        keys = [{ caller = "billing", key = "key-of-billing" }]
    """
    credentials = ["--cert=client.pem", "--token=key-of-billing", "--api-key=key-of-billing"]
    with Gateway(cli.folder, {"writer": agents["py10-grpc"]}, "writer", settings) as gateway:
        url = gateway.url("writer")
        assert "TLS failed" in cli.err("card", url, code=codes.UNREACHABLE)
        assert "ca: " in cli.err("card", url, "--ca=missing.pem", code=codes.USAGE)
        cli.env["A2A_CA"] = "ca.pem"
        for binding in BINDINGS:
            ping = ["send", url, "ping", "--binding", binding]
            assert [cli.out(*ping, credential) for credential in credentials] == ["pong"] * 3
            assert "access denied" in cli.err(*ping, "--token=wrong", code=codes.DENIED)


def test_dead_letters(cli, agents):
    with Gateway(cli.folder, {"writer": agents["py10-grpc"]}, "writer") as gateway:
        cli.env["A2A_GATEWAY_ADMIN_URL"] = gateway.expect(r"admin on (\S+)")
        assert cli.run("dead-letters", "list") == ("", "no dead letters\n")
        url = gateway.url("writer")
        tasks = [ids(cli.run("send", url, "fail", code=codes.FAILED)[1])[0] for _ in range(2)]

        letters = cli.json("dead-letters", "list", "--kind", "agent-failed")["deadLetters"]
        assert [letter["taskId"] for letter in letters] == tasks[::-1]
        table, more = cli.run("dead-letters", "list", "-n", "1")
        assert re.search(rf"writer +agent_failed +{tasks[1]} +Out of ink.\n$", table)
        assert "--page-token" in more
        assert cli.json("dead-letters", "list", "--agent", "other")["deadLetters"] == []
        groups = cli.out("dead-letters", "groups", "--since", "1h", "--interval", "36500d")
        assert re.search(r"writer +agent_failed +2\n$", groups)

        newer, older = (letter["id"] for letter in letters)
        again = cli.out("dead-letters", "replay", newer).strip()
        assert "Out of ink." in cli.err("watch", url, again, code=codes.FAILED)
        refusal = cli.err("dead-letters", "discard", newer, older, code=codes.REFUSED)
        assert f"{newer}: no such dead letter" in refusal
        left = cli.json("dead-letters", "list", "--all")["deadLetters"]
        assert [letter["taskId"] for letter in left] == [again]

        main_port = ["--admin-url", f"http://{gateway.address}"]
        assert "--admin-url" in cli.err("dead-letters", "list", *main_port, code=codes.UNREACHABLE)
