"""Three nodes behind nginx, with clients that retry, while nodes and the database fail.

A2A_CLUSTER_ROUNDS=5 gives the long form: more clients, and each fault that often, one at a time.
"""

import os
import signal
import time

import pytest

from harness.load import checked_load
from harness.processes import wait_for

ROUNDS = int(os.environ.get("A2A_CLUSTER_ROUNDS", 0))
CLIENTS = 24 if ROUNDS else 8


@pytest.fixture
def nodes(cluster):
    return cluster.nodes(3)


@pytest.fixture
def under_load(cluster, nodes, witness):
    return lambda: checked_load(cluster.balancer(nodes), nodes[0].admin, witness, CLIENTS)


def test_a_rolling_restart_fails_no_task(nodes, under_load):
    with under_load() as load:
        for node in nodes * max(ROUNDS, 1):
            node.restart()
            load.goes_on()
    assert load.failed == []


def test_crashes_lose_nothing_and_run_nothing_twice(nodes, under_load, postgres, database):
    def lapsed():
        return set(postgres.sql(database, "SELECT id FROM a2a_gateway.gateways").split()) - alive()

    def alive():
        sql = "SELECT id FROM a2a_gateway.gateways WHERE status = 'alive'"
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
