"""The dialect that tutorials teach, as a client and as an agent."""

from uuid import uuid4

import pytest

from clients.handwritten import ask_plainly, typed_text
from harness.peers import GRPC_ONLY_AGENT, PYTHON
from harness.tasks import answer, is_completed, message, poll, state, text

PLAIN_AGENT = "plain-jsonrpc"


@pytest.fixture
def grpc_client(connect):
    return connect(PYTHON["grpc"], PLAIN_AGENT)


@pytest.mark.parametrize(
    ("agent", "question", "expected"),
    [
        pytest.param(GRPC_ONLY_AGENT.name, "count", "one two three", id="artifact"),
        pytest.param(GRPC_ONLY_AGENT.name, "ask", "Which city?", id="status message"),
        pytest.param(GRPC_ONLY_AGENT.name, "ping", "pong", id="bare message"),
        pytest.param(PLAIN_AGENT, "grüße", "GRÜSSE", id="plain agent"),
    ],
)
def test_the_plain_client_finds_the_answer_in_parts(gateway, agent, question, expected):
    reply = ask_plainly(gateway.url(agent), question)
    assert reply["id"] == "q1"
    assert (reply["result"]["role"], typed_text(reply["result"])) == ("agent", expected)


def test_the_plain_client_gets_a_failed_task_as_an_error(gateway):
    reply = ask_plainly(gateway.url(GRPC_ONLY_AGENT.name), "fail")
    assert "result" not in reply
    assert "Out of ink." in reply["error"]["message"]


def test_the_same_question_without_a_message_id_is_not_a_retry(gateway):
    first, second = (ask_plainly(gateway.url(GRPC_ONLY_AGENT.name), "ids") for _ in range(2))
    assert typed_text(first["result"]) != typed_text(second["result"])


def test_the_plain_agent_gains_grpc(grpc_client):
    assert text(grpc_client.send(message("hello"))["message"]) == "HELLO"


def test_the_plain_agent_gains_streaming(grpc_client):
    [event] = grpc_client.stream(message("hello"))
    assert text(event["message"]) == "HELLO"


def test_the_plain_agent_gains_polling(grpc_client):
    key = uuid4().hex
    task = grpc_client.send(message(f"hold {key}"), returnImmediately=True)["task"]
    assert state(grpc_client.get(task["id"])) in ("SUBMITTED", "WORKING")
    grpc_client.send(message(f"release {key}"))
    assert answer(poll(grpc_client, task["id"], until=is_completed)) == f"HOLD {key.upper()}"


def test_the_plain_agent_gains_cancel(grpc_client):
    task = grpc_client.send(message(f"hold {uuid4().hex}"), returnImmediately=True)["task"]
    assert state(grpc_client.cancel(task["id"])) == "CANCELED"
    assert state(grpc_client.get(task["id"])) == "CANCELED"
