"""Conversations of more than one turn."""

from harness.peers import Feature, on_routes
from harness.tasks import answer, fold, follow_up, message, state, status_text, text, updates


def streamed_turn(client, sent):
    events = list(client.stream(sent))
    if client.peer.is_legacy:
        *earlier, last = events
        assert last["statusUpdate"]["final"]
        assert not any(update["final"] for update in updates(earlier, "statusUpdate"))
    return fold(events)


def blocking_turn(client, sent):
    return client.send(sent)["task"]


def converse(client, turn, opening, waits_in, question):
    asked = turn(client, message(opening))
    assert (state(asked), status_text(asked)) == (waits_in, question)

    done = turn(client, follow_up(asked, "Oslo"))
    assert (done["id"], done["contextId"]) == (asked["id"], asked["contextId"])
    assert (state(done), answer(done)) == ("COMPLETED", "Sunny in Oslo")
    return done


@on_routes()
def test_a_streamed_conversation(client):
    converse(client, streamed_turn, "ask", "INPUT_REQUIRED", "Which city?")


@on_routes()
def test_a_blocking_conversation_is_kept_as_history(client):
    task = converse(client, blocking_turn, "ask", "INPUT_REQUIRED", "Which city?")
    history = client.get(task["id"])["history"]
    assert [(entry["role"], text(entry)) for entry in history] == [
        ("ROLE_USER", "ask"),
        ("ROLE_AGENT", "Which city?"),
        ("ROLE_USER", "Oslo"),
    ]
    assert {entry.get("taskId", task["id"]) for entry in history} == {task["id"]}


@on_routes(Feature.AUTH_REQUIRED)
def test_a_conversation_goes_on_after_auth_required(client):
    converse(client, streamed_turn, "login", "AUTH_REQUIRED", "Sign in first.")


@on_routes(Feature.HISTORY_LENGTH)
def test_history_length_keeps_the_latest_messages(client):
    task = converse(client, blocking_turn, "ask", "INPUT_REQUIRED", "Which city?")
    history = client.get(task["id"], historyLength=2)["history"]
    assert [text(entry) for entry in history] == ["Which city?", "Oslo"]
    if not client.peer.is_legacy:  # the 0.3 proto cannot tell zero from unset
        assert "history" not in client.get(task["id"], historyLength=0)
