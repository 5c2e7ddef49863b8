"""Clients that retry, and the check that no fault has broken a promise to them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPException
from json import JSONDecodeError

from harness.processes import wait_for
from harness.rest import Refused, Rest, answer, events, message, state
from harness.witness import WORK


def insist(call):
    """Retries what a client should: no answer, or an error of the load balancer or a 503."""

    def attempt():
        try:
            return call()
        except (OSError, HTTPException, JSONDecodeError):
            return None
        except Refused as refusal:
            if refusal.status not in (502, 503, 504):
                raise
            return None

    return wait_for(attempt, "an answer")


class Load:
    """Each client runs one task after another: by waiting, polling, streaming, or in two turns."""

    def __init__(self, port, count):
        self.client = Rest(port, timeout=5)
        self.count = count
        self.stopping = threading.Event()
        # The messages of each task, and every state of it that its client was told.
        self.histories = []

    def run(self, number):
        while not self.stopping.is_set():
            self.histories.append([self.wait, self.poll, self.converse, self.stream][number % 4]())

    def wait(self):
        sent = message("work")
        return [sent], [insist(lambda: self.client.send(sent))]

    def poll(self):
        sent = message("work")
        told = [insist(lambda: self.client.send(sent, returnImmediately=True))]

        def has_ended():
            told.append(insist(lambda: self.client.get(told[0])))
            return state(told[-1]) not in ("SUBMITTED", "WORKING")

        wait_for(has_ended, f"the end of {told[0]['id']}")
        return [sent], told

    def converse(self):
        first = message("ask")
        task = insist(lambda: self.client.send(first))
        if state(task) != "INPUT_REQUIRED":
            return [first], [task]
        time.sleep(0.1)
        second = message(WORK, taskId=task["id"])
        return [first, second], [task, insist(lambda: self.client.send(second))]

    def stream(self):
        """Resumes after every break, and must see each chunk exactly once."""
        sent, seen = message("work"), []

        def read_to_the_end():
            if seen:
                last_id, task = seen[-1][0], seen[0][1]["task"]
                news = self.client.subscribe(task, after=last_id)
            else:
                news = events(self.client.open("POST", "/message:stream", {"message": sent}))
            for event_id, event in news:
                if event_id and not (seen and "task" in event):
                    seen.append((event_id, event))
            status = seen[-1][1].get("statusUpdate") if seen else None
            return status and state(status) not in ("SUBMITTED", "WORKING")

        insist(read_to_the_end)
        task = insist(lambda: self.client.get(seen[0][1]["task"]))
        assert answer(*(event for _, event in seen)) == answer(task)
        return [sent], [task]

    def goes_on(self):
        goal = len(self.histories) + self.count
        wait_for(lambda: len(self.histories) >= goal, "tasks to finish")


@contextmanager
def checked_load(port, admin, witness, count):
    """Checks the promises once its block ends. Tasks that did not complete are in `failed`."""
    load = Load(port, count)
    with ThreadPoolExecutor(count) as threads:
        clients = [threads.submit(load.run, number) for number in range(count)]
        try:
            load.goes_on()
            yield load
        finally:
            load.stopping.set()
        for client in clients:
            client.result()
    load.failed = [told[-1] for _, told in load.histories if state(told[-1]) != "COMPLETED"]
    print(f"{len(load.histories)} tasks, of which {len(load.failed)} were left in doubt")

    assert set(witness.arrivals.values()) == {1}
    # A node that got none of the last tasks may still be recovering from the last fault.
    page = insist(partial(load.client.call, "GET", "/tasks?pageSize=1"))
    assert page["totalSize"] == len(load.histories)
    for messages, told in load.histories:
        task = insist(partial(load.client.get, told[0]))
        assert task == told[-1]
        assert all(answer(task).startswith(answer(earlier)) for earlier in told)
        if state(task) == "COMPLETED":
            assert answer(task) == WORK
            assert all(witness.arrivals[sent["messageId"]] == 1 for sent in messages)
        elif len(messages) == 1:
            # The message was on its way when its node or the database fell.
            assert (state(task), answer(task)) == ("FAILED", "")
        else:
            # So was the follow-up. The agent never got it.
            assert state(task) == "FAILED"
            assert witness.arrivals[messages[1]["messageId"]] == 0
    letters = insist(partial(admin.call, "GET", "/api/dead-letters?pageSize=1000"))["deadLetters"]
    assert {letter["taskId"]: letter["kind"] for letter in letters} == {
        task["id"]: "in_doubt" for task in load.failed
    }
