"""Each SDK recognises the gateway's errors as well as it can recognise any."""

from contextlib import contextmanager
from uuid import uuid4

import pytest

from harness.client import CallError
from harness.peers import Feature, on_routes
from harness.tasks import follow_up, message

# The Python 0.x clients have no error classes. They show the binding's own code.
CODES = {
    "TaskNotFoundError": {"jsonrpc": [-32001], "rest": [404], "grpc": ["NOT_FOUND"]},
    "TaskNotCancelableError": {
        "jsonrpc": [-32002],
        "rest": [400, 409],  # 0.3 names no status, and its servers use both
        "grpc": ["FAILED_PRECONDITION"],
    },
}


@contextmanager
def refused(client, error):
    with pytest.raises(CallError) as raised:
        yield raised
    shows_codes = client.peer.program in ("py02", "py03")
    expected = CODES[error][client.peer.binding] if shows_codes else [error]
    assert raised.value.kind in expected, raised.value


@on_routes()
def test_an_unknown_task_is_not_found(client):
    unknown = str(uuid4())
    with refused(client, "TaskNotFoundError"):
        client.get(unknown)
    with refused(client, "TaskNotFoundError"):
        client.cancel(unknown)
    with refused(client, "TaskNotFoundError"):
        client.send(message("Oslo", taskId=unknown))


@on_routes()
def test_a_finished_task_cannot_be_canceled(client):
    task = client.send(message("count"))["task"]
    with refused(client, "TaskNotCancelableError"):
        client.cancel(task["id"])


@on_routes(Feature.EXACT_ERRORS)
def test_a_finished_task_takes_no_message_and_no_subscriber(client):
    task = client.send(message("count"))["task"]
    with refused(client, "UnsupportedOperationError"):
        client.send(follow_up(task, "more"))
    with refused(client, "UnsupportedOperationError"):
        next(client.subscribe(task["id"]))


@on_routes(Feature.EXACT_ERRORS | Feature.REFUSAL)
def test_an_agents_own_error_reaches_the_client(client):
    with refused(client, "ContentTypeNotSupportedError") as raised:
        client.send(message("refuse"))
    assert "Only sonnets, please." in str(raised.value)
