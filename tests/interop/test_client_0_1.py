"""A hand-written 0.1 client calls a gRPC-only 1.0 agent. The 0.1 agent is one of the routes."""

from uuid import uuid4

import pytest

from clients.handwritten import Task01, typed_text
from harness.peers import GRPC_ONLY_AGENT


@pytest.fixture
def task(gateway):
    return Task01(gateway.url(GRPC_ONLY_AGENT.name))


def test_a_task_keeps_the_ids_that_the_client_chose(task):
    for result in task.send("count"), task.get()["result"]:
        assert (result["id"], result["sessionId"]) == (task.id, task.session_id)
        assert result["status"]["state"] == "completed"
        assert [typed_text(artifact) for artifact in result["artifacts"]] == ["one two three"]


def test_a_known_id_continues_a_streamed_conversation(task):
    *_, asked = task.send_subscribe("ask")
    assert (asked["status"]["state"], asked["final"]) == ("input-required", True)
    assert typed_text(asked["status"]["message"]) == "Which city?"

    events = list(task.send_subscribe("Oslo"))
    assert {event["id"] for event in events} == {task.id}
    assert (events[-1]["status"]["state"], events[-1]["final"]) == ("completed", True)
    assert not any(event.get("final") for event in events[:-1])
    chunks = [event["artifact"] for event in events if "artifact" in event]
    assert [(c.get("index", 0), bool(c.get("append")), typed_text(c)) for c in chunks] == [
        (0, False, "Sunny "),
        (0, True, "in "),
        (0, True, "Oslo"),
    ]
    assert chunks[-1]["lastChunk"]


def test_a_running_task_is_canceled(task):
    events = task.send_subscribe(f"hold {uuid4().hex}")
    next(event for event in events if "artifact" in event)
    assert task.cancel()["result"]["status"]["state"] == "canceled"
    *_, last = events
    assert (last["status"]["state"], last["final"]) == ("canceled", True)


def test_a_bare_message_becomes_a_completed_task(task):
    result = task.send("ping")
    assert (result["id"], result["status"]["state"]) == (task.id, "completed")
    holders = result.get("artifacts") or [result["status"]["message"]]
    assert [typed_text(holder) for holder in holders] == ["pong"]


def test_an_unknown_task_is_not_found(task):
    assert task.get()["error"]["code"] == -32001
