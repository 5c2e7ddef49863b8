"""Subscribing to, canceling and listing tasks, and their webhook settings."""

from agents.script import CANCELED
from harness.peers import Feature, on_routes
from harness.tasks import Held, answer, fold, message, state, status_text


@on_routes(Feature.SUBSCRIBE)
def test_a_subscriber_gets_the_task_so_far_and_then_the_rest(client):
    held = Held(client)
    subscription = client.subscribe(held.id)
    snapshot = next(subscription)
    assert (state(snapshot["task"]), answer(snapshot["task"])) == ("WORKING", "before ")

    held.release()
    task = fold([snapshot, *subscription])
    assert (state(task), answer(task)) == ("COMPLETED", "before after")


@on_routes(Feature.CANCEL)
def test_cancel_reaches_the_agent_and_ends_the_stream(client):
    held = Held(client)
    canceled = client.cancel(held.id)
    assert (canceled["id"], status_text(canceled)) == (held.id, CANCELED)
    for task in canceled, held.outcome(), client.get(held.id):
        assert state(task) == "CANCELED"


@on_routes(Feature.LIST)
def test_list_filters_and_pages_with_the_newest_first(client):
    oldest = client.send(message("count"))["task"]
    context = {"contextId": oldest["contextId"]}
    waiting = client.send(message("ask", **context))["task"]
    newest = client.send(message("count", **context))["task"]

    def ids(page):
        return [task["id"] for task in page["tasks"]]

    first = client.list(**context, pageSize=2)
    assert (ids(first), first["totalSize"]) == ([newest["id"], waiting["id"]], 3)
    assert not answer(first["tasks"][0])

    token = first["nextPageToken"]
    second = client.list(**context, pageSize=2, pageToken=token, includeArtifacts=True)
    assert (ids(second), second.get("nextPageToken", "")) == ([oldest["id"]], "")
    assert answer(second["tasks"][0]) == "one two three"

    assert ids(client.list(**context, status="TASK_STATE_INPUT_REQUIRED")) == [waiting["id"]]


def add_webhook(client):
    """The task has ended and has no events to come, so the URL is never called."""
    task = client.send(message("count"))["task"]
    config = {"taskId": task["id"], "id": "audit", "url": "https://example.com/hooks/a2a"}
    return config, client.set_push(config)


@on_routes(Feature.PUSH)
def test_a_webhook_is_set_and_read_back(client):
    config, created = add_webhook(client)
    for stored in created, client.get_push(config["taskId"], "audit"):
        assert config.items() <= stored.items()


@on_routes(Feature.PUSH | Feature.PUSH_LISTING)
def test_a_webhook_is_listed_and_deleted(client):
    config, _ = add_webhook(client)
    [listed] = client.list_push(config["taskId"])
    assert config.items() <= listed.items()
    client.delete_push(config["taskId"], "audit")
    assert client.list_push(config["taskId"]) == []
