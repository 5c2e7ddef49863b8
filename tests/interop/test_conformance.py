"""What the A2A TCK relies on, against the agent that `docs/conformance.md` runs it with."""

import json

import pytest

from harness.client import CallError
from harness.gateway import Gateway
from harness.peers import PYTHON
from harness.processes import Process, python
from harness.tasks import answer, fold, is_completed, message, state, text

pytestmark = pytest.mark.parametrize("peer", PYTHON.values(), ids=PYTHON)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Process(python("sdk-1.0", "agents.conformance")) as program:
        urls = json.loads(program.expect(r"^(\{.*\})$"))
        kit = f'[agents.kit]\nurl = "{urls.pop("kit")}"\nretry_window = "0s"'
        with Gateway(tmp_path_factory.mktemp("conformance"), urls, "kit", kit) as gateway:
            yield gateway


@pytest.fixture
def client(peer, gateway, client_of):
    return client_of(peer, gateway.url("kit"))


def named(message_id, **fields):
    return message("hello", messageId=message_id, **fields)


def test_the_agent_gets_the_message_id_unchanged(client):
    assert (
        text(client.send(named("tck-message-response-1"))["message"]) == "Direct message response"
    )
    assert answer(fold(client.stream(named("tck-stream-artifact-chunked-1")))) == "chunk-1 chunk-2"


def test_without_a_retry_window_the_same_message_starts_another_task(client):
    first, second = (client.send(named("tck-input-required-1"))["task"] for _ in range(2))
    assert state(first) == state(second) == "INPUT_REQUIRED"
    assert first["id"] != second["id"]


def test_a_subscription_to_a_waiting_task_lasts_until_a_follow_up_ends_it(client):
    task = client.send(named("tck-input-required-2", contextId="chosen"))["task"]
    subscription = client.subscribe(task["id"])
    opening = next(subscription)
    ended = client.send(named("tck-complete-task-2", taskId=task["id"]))["task"]
    assert (state(ended), ended["contextId"]) == ("COMPLETED", "chosen")
    assert is_completed(fold([opening, *subscription]))


def test_a_required_extension_must_be_asked_for(peer, gateway, client_of):
    with pytest.raises(CallError, match="urn:a2a:tck:required-extension"):
        client_of(peer, gateway.url("strict")).send(named("tck-complete-task-3"))
