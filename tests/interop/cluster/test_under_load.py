"""Three nodes behind nginx, with clients that retry, while nodes and the database fail.

A2A_CLUSTER_ROUNDS=5 gives the long form: more clients, and each fault that often, one at a time.
"""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException

import pytest

from harness.processes import wait_for
from harness.rest import Refused, Rest, answer, message, state
from harness.witness import WORK

ROUNDS = int(os.environ.get("A2A_CLUSTER_ROUNDS", 0))
CLIENTS = 24 if ROUNDS else 9


def insist(call):
    """Retries what a client should: no answer, or an error of the load balancer or a 503."""

    def attempt():
        try:
            return call()
        except (OSError, HTTPException):
            return None
        except Refused as refusal:
            if refusal.status not in (502, 503, 504):
                raise
            return None

    return wait_for(attempt, "an answer")


class Load:
    """Each client runs one task after another: by waiting, by polling, or in two turns."""

    def __init__(self, port):
        self.client = Rest(port, timeout=5)
        self.stopping = threading.Event()
        # The messages of each task, and every state of it that its client was told.
        self.histories = []

    def run(self, number):
        while not self.stopping.is_set():
            self.histories.append([self.wait, self.poll, self.converse][number % 3]())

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

    def goes_on(self):
        goal = len(self.histories) + CLIENTS
        wait_for(lambda: len(self.histories) >= goal, "tasks to finish")


@pytest.fixture
def nodes(cluster):
    return cluster.nodes(3)


@pytest.fixture
def under_load(cluster, nodes, witness):
    """Checks the promises once its block ends. Tasks that did not complete are in `failed`."""

    @contextmanager
    def under_load():
        load = Load(cluster.balancer(nodes))
        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [threads.submit(load.run, number) for number in range(CLIENTS)]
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
        assert load.client.call("GET", "/tasks?pageSize=1")["totalSize"] == len(load.histories)
        for messages, told in load.histories:
            task = load.client.get(told[0])
            assert task == told[-1]
            assert all(answer(task).startswith(answer(earlier)) for earlier in told)
            if state(task) == "COMPLETED":
                assert answer(task) == WORK
                assert all(witness.arrivals[sent["messageId"]] == 1 for sent in messages)
            elif len(messages) == 1:
                # The message was on its way when its node or the database fell.
                assert (state(task), answer(task)) == ("FAILED", "")
            else:
                # So was the follow-up. The agent never got it, and its question stands.
                assert state(task) == "INPUT_REQUIRED"
                assert witness.arrivals[messages[1]["messageId"]] == 0
        letters = nodes[0].admin.call("GET", "/api/dead-letters?pageSize=1000")["deadLetters"]
        assert {letter["taskId"]: letter["kind"] for letter in letters} == {
            task["id"]: "in_doubt" for task in load.failed if state(task) == "FAILED"
        }

    return under_load


def test_a_rolling_restart_fails_no_task(nodes, under_load):
    with under_load() as load:
        for node in nodes * max(ROUNDS, 1):
            node.restart()
            load.goes_on()
    assert load.failed == []


def test_crashes_lose_nothing_and_run_nothing_twice(nodes, under_load, postgres, database):
    def lapsed():
        return set(postgres.sql(database, "SELECT id FROM a2a_gateway.nodes").split()) - alive()

    def alive():
        sql = "SELECT id FROM a2a_gateway.nodes WHERE status = 'alive'"
        return set(postgres.sql(database, sql).split())

    def take_out(killed, frozen):
        goal = len(lapsed()) + len(killed) + len(frozen)
        for node in frozen:
            node.tell(signal.SIGSTOP)
        for node in killed:
            node.restart(signal.SIGKILL)
        wait_for(lambda: time.sleep(0.3) or len(lapsed()) >= goal, "leases to lapse")
        load.goes_on()
        for node in frozen:
            node.tell(signal.SIGCONT)
        load.goes_on()

    with under_load() as load:
        for round in range(max(ROUNDS, 1)):
            killed, frozen = [nodes[round % 3]], [nodes[(round + 1) % 3]]
            for fault in [(killed, []), ([], frozen)] if ROUNDS else [(killed, frozen)]:
                take_out(*fault)
            postgres.crash()
            postgres.start()
            load.goes_on()
