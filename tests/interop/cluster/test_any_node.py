"""Any node serves any request, with notifications between the nodes and without."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import Cluster
from harness.processes import wait_for
from harness.rest import Refused, answer, message, state
from harness.witness import WORK, Witness

LOSE_NOTIFICATIONS = """
    ALTER FUNCTION pg_catalog.pg_notify RENAME TO unused;
    CREATE FUNCTION pg_catalog.pg_notify(text, text) RETURNS void LANGUAGE sql AS ''"""


@pytest.fixture(scope="module")
def witness():
    with Witness() as witness:
        yield witness


@pytest.fixture(scope="module", params=["notified", "notifications lost"])
def nodes(request, tmp_path_factory, postgres, witness):
    database = postgres.new_database()
    if request.param == "notifications lost":
        postgres.sql(database, LOSE_NOTIFICATIONS)
    with Cluster(tmp_path_factory.mktemp("cluster"), postgres.url(database), witness) as cluster:
        yield cluster.nodes(2)


def at_once(calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(lambda call: call(), calls))


def test_get_list_and_retry(nodes, witness):
    a, b = nodes
    sent = message("work", contextId="with \0 in it")
    task = a.send(sent)
    assert (state(task), answer(task)) == ("COMPLETED", WORK)
    assert b.get(task) == b.send(sent) == task
    page = b.call("GET", "/tasks?contextId=with%20%00%20in%20it")
    assert ([listed["id"] for listed in page["tasks"]], page["totalSize"]) == ([task["id"]], 1)
    assert witness.arrivals[sent["messageId"]] == 1


def test_the_same_message_at_two_nodes_at_once_starts_one_task(nodes, witness):
    messages = [message("work") for _ in range(10)]
    tasks = at_once([lambda n=n, m=m: n.send(m) for m in messages for n in nodes * 2])
    for index, sent in enumerate(messages):
        copies = tasks[4 * index : 4 * index + 4]
        assert {(task["id"], answer(task)) for task in copies} == {(copies[0]["id"], WORK)}
        assert witness.arrivals[sent["messageId"]] == 1


def test_subscribe_and_resume(nodes, witness):
    a, b = nodes
    task = a.hold(sent := message("hold"))
    stream = b.subscribe(task)
    position, opening = next(stream)
    witness.release(sent)
    rest = list(stream)
    assert answer(opening, *(event for _, event in rest)) == "one two"
    assert list(a.subscribe(task, after=position)) == [(position, opening), *rest]


@pytest.mark.parametrize(("first", "whole"), [("ask", "more"), ("hold", "one more")])
def test_a_follow_up_reaches_a_parked_or_working_task_once(nodes, witness, first, whole):
    a, b = nodes
    task = a.send(message(first)) if first == "ask" else a.hold(message(first))
    sent = message("more", taskId=task["id"])
    ended = b.send(sent)
    assert (state(ended), answer(ended)) == ("COMPLETED", whole)
    assert a.send(sent) == ended
    assert witness.arrivals[sent["messageId"]] == 1


def test_the_same_follow_up_at_two_nodes_at_once_runs_once(nodes, witness):
    messages = [message("more", taskId=nodes[0].send(message("ask"))["id"]) for _ in range(10)]
    tasks = at_once([lambda n=n, m=m: n.send(m) for m in messages for n in nodes])
    assert {(state(task), answer(task)) for task in tasks} == {("COMPLETED", "more")}
    assert {witness.arrivals[sent["messageId"]] for sent in messages} == {1}


def test_cancel(nodes, witness):
    a, b = nodes
    task = a.hold(sent := message("hold"))
    assert state(b.call("POST", f"/tasks/{task['id']}:cancel")) == "CANCELED"
    assert witness.by_message[sent["messageId"]].state == "CANCELED"


def test_erasing_ends_a_stream_on_the_node_that_runs_the_task(nodes):
    a, b = nodes
    stream = a.subscribe(task := a.hold(message("hold")))
    next(stream)
    assert b.admin.call("DELETE", f"/api/tasks/{task['id']}") == {"erased": 1}
    [(_, last)] = stream
    assert last["error"]["status"] == "NOT_FOUND"


def test_a_webhook_that_another_node_registered_gets_each_event_once(nodes, witness):
    a, b = nodes
    stream = a.subscribe(task := a.hold(sent := message("hold")))
    next(stream)
    b.call("POST", f"/tasks/{task['id']}/pushNotificationConfigs", {"url": f"{witness.url}/hook"})
    witness.release(sent)
    positions = [position for position, _ in stream]
    wait_for(lambda: positions[-1] in witness.notified[task["id"]], "the last notification")
    assert witness.notified[task["id"]] == positions


def test_a_dead_letter_that_two_nodes_replay_runs_once(nodes, witness):
    failed = nodes[0].send(sent := message("fail"))
    letters = nodes[1].admin.call("GET", "/api/dead-letters")["deadLetters"]
    [letter] = [letter for letter in letters if letter["taskId"] == failed["id"]]

    def replay(node):
        try:
            return [node.admin.call("POST", f"/api/dead-letters/{letter['id']}:replay")["taskId"]]
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return []

    [again] = {task for tasks in at_once([lambda n=n: replay(n) for n in nodes]) for task in tasks}
    wait_for(lambda: state(nodes[0].get({"id": again})) == "FAILED", "the replay to end")
    assert witness.arrivals[sent["messageId"]] == 2
