"""Clients of different bindings and versions share one task."""

import pytest

from harness.peers import GRPC_ONLY_AGENT, LEGACY_CLIENTS, PYTHON
from harness.tasks import Held, answer, fold, follow_up, message, state, status_text


@pytest.mark.parametrize("agent", PYTHON.values(), ids=lambda peer: peer.name)
def test_a_task_made_over_grpc_is_read_over_rest_and_followed_over_jsonrpc(connect, agent):
    grpc, rest, jsonrpc = (connect(PYTHON[b], agent.name) for b in ("grpc", "rest", "jsonrpc"))
    held = Held(grpc)
    read = rest.get(held.id)
    assert (state(read), answer(read)) == ("WORKING", "before ")

    subscription = jsonrpc.subscribe(held.id)
    snapshot = next(subscription)
    held.release()
    for task in fold([snapshot, *subscription]), held.outcome():
        assert (state(task), answer(task)) == ("COMPLETED", "before after")
    assert grpc.get(held.id) == rest.get(held.id) == jsonrpc.get(held.id)


@pytest.mark.parametrize("peer", LEGACY_CLIENTS, ids=lambda peer: peer.name)
def test_a_task_begun_in_1_0_is_continued_by_an_old_client(connect, peer):
    new, old = (connect(each, GRPC_ONLY_AGENT.name) for each in (PYTHON["grpc"], peer))
    asked = new.send(message("ask"))["task"]
    assert status_text(old.get(asked["id"])) == "Which city?"

    continued = fold(old.stream(follow_up(asked, "Oslo")))
    for task in continued, new.get(asked["id"]):
        assert (task["id"], state(task), answer(task)) == (
            asked["id"],
            "COMPLETED",
            "Sunny in Oslo",
        )
