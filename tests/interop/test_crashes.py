"""One gateway on its file, killed at seeded moments under mixed load, with clients that retry.

A2A_CRASHES=100 gives the full run.
"""

import os
import random
import signal
import time

from harness.cluster import Cluster
from harness.load import checked_load
from harness.witness import Witness

CRASHES = int(os.environ.get("A2A_CRASHES", 8))


def test_crashes_lose_nothing_and_run_nothing_twice(tmp_path):
    moments = random.Random(7)
    with Witness() as witness, Cluster(tmp_path, tmp_path / "tasks.db", witness) as cluster:
        [node] = cluster.nodes(1)
        with checked_load(node.port, node.admin, witness, count=12) as load:
            for _ in range(CRASHES):
                time.sleep(moments.uniform(0, 1))
                node.restart(signal.SIGKILL)
            load.goes_on()
