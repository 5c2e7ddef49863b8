"""The released gateway, whose store has format 1, and this one on the same store."""

import os
import signal
from pathlib import Path

import pytest

from harness.cluster import Node, refusal
from harness.files import KIB, content_of, digest, digests, raw_part
from harness.load import checked_load
from harness.processes import wait_for
from harness.rest import Refused, answer, state
from harness.stores import contents
from harness.tasks import message
from harness.witness import WORK

RELEASED = Path(os.environ["A2A_GATEWAY_RELEASED_BIN"]).resolve()


def test_an_old_gateway_that_still_runs_can_no_longer_write(new_store, cluster_on, witness):
    store = new_store("postgres")
    cluster = cluster_on(store, witness)
    [old] = cluster.nodes(1, RELEASED)
    hook = {"url": f"{witness.url}/hook"}
    running = old.hold(held := message("hold"), taskPushNotificationConfig=hook)
    waiting, failed = old.send(message("ask")), old.send(message("fail"))
    last_id, _ = next(old.subscribe(running))
    assert store.format() == 1

    [new] = cluster.nodes(1)
    assert store.format() > 1
    before = contents(new)
    [letter] = before["letters"]["deadLetters"]
    fresh, follow_up = message("work"), message("yes", taskId=waiting["id"])
    for write in [
        lambda: old.send(fresh),
        lambda: old.send(follow_up),
        lambda: old.call("POST", f"/tasks/{waiting['id']}/pushNotificationConfigs", hook),
        lambda: old.admin.call("DELETE", f"/api/tasks/{failed['id']}"),
        lambda: old.admin.call("DELETE", f"/api/dead-letters/{letter['id']}"),
    ]:
        with pytest.raises(Refused) as refused:
            write()
        assert refused.value.status == 503
    assert contents(new) == before

    # The old gateway hears these events first, and cannot store them.
    witness.release(held)
    _, *missed = new.subscribe(running, after=last_id)
    assert answer(*(event for _, event in missed)) == "two"
    task = new.get(running)
    assert (state(task), answer(task)) == ("COMPLETED", "one two")
    wait_for(lambda: missed[-1][0] in witness.notified[task["id"]], "the last notification")

    assert answer(new.send(fresh)) == WORK
    assert answer(new.send(follow_up)) == "yes"
    assert new.send(held)["id"] == running["id"]
    assert set(witness.arrivals.values()) == {1}

    old.stop()
    assert "newer version" in refusal(store.location, RELEASED)


def test_an_upgrade_under_load_loses_nothing_and_runs_nothing_twice(new_store, cluster_on, witness):
    cluster = cluster_on(new_store("postgres"), witness)
    [old] = cluster.nodes(1, RELEASED)
    # The new gateway's ports are chosen now, so that the balancer knows them.
    new = Node(cluster.config)
    with checked_load(cluster.balancer([old, new]), new.admin, witness, count=8) as load:
        new.start()
        cluster.enter_context(new.process)
        new.wait_until_it_serves()
        load.goes_on()
        old.stop()
        load.goes_on()


@pytest.mark.parametrize("order", [signal.SIGTERM, signal.SIGKILL], ids=lambda order: order.name)
def test_a_half_read_stream_resumes_after_the_upgrade(order, store, cluster_on, witness):
    cluster = cluster_on(store, witness)
    [old] = cluster.nodes(1, RELEASED)
    # Format 1 keeps a large raw part in the log itself.
    content = content_of(300 * KIB)
    with_file = old.send(message("reverse", raw_part(content)))
    task = old.hold(held := message("hold"))
    job, stream = witness.by_message[held["messageId"]], old.subscribe(task)
    start, _ = next(stream)
    for number in range(200):
        job.say(f"{number} ")
    sent_by_old = [next(stream) for _ in range(200)]
    old.stop(order)
    store.expire_leases()

    [new] = cluster.nodes(1)
    _, opening = next(resumed := new.subscribe(task, after=sent_by_old[99][0]))
    assert answer(opening) == "".join(job.text[:101])
    assert [next(resumed) for _ in range(100)] == sent_by_old[100:]

    # Each has a commit of its own, so that new rows are merged right after the old ones.
    sent_by_new = []
    for number in range(200, 340):
        job.say(f"{number} ")
        sent_by_new.append(next(resumed))
    job.become("COMPLETED")
    sent_by_new += resumed
    assert list(new.subscribe(task, after=start))[1:] == sent_by_old + sent_by_new
    assert answer(new.get(task)) == "".join(job.text)
    assert digests(new.get(with_file)["artifacts"]) == [digest(content[::-1])]
    assert set(witness.arrivals.values()) == {1}

    before = contents(new)
    new.stop()
    assert "newer version" in refusal(store.location, RELEASED)
    assert contents(cluster.nodes(1)[0]) == before
