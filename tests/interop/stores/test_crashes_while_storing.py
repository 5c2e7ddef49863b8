"""`kill -9` at seeded moments while rows are merged, files are written and the format is upgraded.

A2A_CRASHES=100 gives a long run.
"""

import itertools
import os
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from harness.files import KIB, content_of, digest, digests, raw_part
from harness.load import insist
from harness.postgres import PROGRAMS
from harness.processes import PATIENCE, wait_for
from harness.rest import answer, state
from harness.stores import KEEP_FOREVER, Sample
from harness.tasks import message

CRASHES = int(os.environ.get("A2A_CRASHES", 2))

# The store replaces this many rows of a stream by one.
MERGED_ROWS = 128


def start_again(node, store):
    store.expire_leases()
    node.start()
    node.wait_until_it_serves()


def ended(node, task):
    wait_for(lambda: state(node.get(task)) not in ("SUBMITTED", "WORKING"), "the task's end")
    return node.get(task)


class TokenStream:
    """A running task, and the events that its subscriber has been sent."""

    def __init__(self, node, witness):
        self.task = node.hold(sent := message("hold"))
        self.job = witness.by_message[sent["messageId"]]
        self.events = node.subscribe(self.task)
        self.start, self.opening = next(self.events)
        self.seen = []

    def say(self, then=None):
        self.job.say(f"{len(self.job.text)} ", then)

    def read(self):
        self.seen.append(next(self.events))

    def check(self, node):
        whole = "".join(self.job.text)
        task = ended(node, self.task)
        assert (state(task), answer(task)) == ("COMPLETED", whole)

        _, *missed = node.subscribe(self.task, after=self.seen[-1][0])
        events = self.seen + missed
        assert answer(self.opening, *(event for _, event in events)) == whole
        assert list(node.subscribe(self.task, after=self.start))[1:] == events
        ids = [id for id, _ in events]
        assert ids == sorted(set(ids))

        middle = len(self.seen) // 2
        (_, opening), *rest = node.subscribe(self.task, after=ids[middle])
        assert rest == events[middle + 1 :]
        assert answer(opening, *(event for _, event in rest)) == whole


def test_a_crash_while_rows_are_merged_keeps_the_text_and_the_event_ids(store, serve, witness):
    moments, node = random.Random(7), serve(store, witness)
    for _ in range(CRASHES):
        # A task's first rows count too, so one of the long streams is one commit from its merge.
        long = {TokenStream(node, witness): MERGED_ROWS - short_by for short_by in (0, 2, 3, 4)}
        ending = {TokenStream(node, witness): 10 for _ in range(2)}
        streams = long | ending
        for number in range(MERGED_ROWS):
            # Each token is read before the next is sent, so that it has a commit of its own.
            unfinished = [stream for stream, length in streams.items() if number < length]
            for stream in unfinished:
                stream.say()
            for stream in unfinished:
                stream.read()

        for stream in moments.sample(list(streams), len(streams)):
            stream.say(then="COMPLETED" if stream in ending else None)
        time.sleep(moments.uniform(0, 0.004))
        node.stop(signal.SIGKILL)
        for stream in long:
            stream.say()
        start_again(node, store)

        for stream in long:
            stream.say(then="COMPLETED")
        for stream in streams:
            stream.check(node)

    tokens = sum(len(job.text) for job in witness.jobs.values())
    assert store.number("SELECT count(*) FROM appends") < tokens * 0.85, "no rows were merged"
    assert set(witness.arrivals.values()) == {1}


def test_a_crash_while_files_are_written_loses_none_and_leaves_none(store, place, serve, witness):
    moments, node = random.Random(7), serve(store, witness, *place.settings)
    acknowledged, stopping = [], threading.Event()

    def send_files(client):
        for number in itertools.count():
            content = content_of(260 * KIB, (client, number))
            sent = message("reverse", raw_part(content))
            task = insist(partial(node.send, sent, returnImmediately=True))
            acknowledged.append((task, content))
            if stopping.is_set():
                return

    def unfinished_objects():
        return store.number("SELECT count(*) FROM objects WHERE key IS NULL")

    def wait_for_a_file():
        before = len(acknowledged)
        wait_for(lambda: len(acknowledged) > before, "a file to be acknowledged")

    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(send_files, client) for client in range(3)]
        try:
            wait_for_a_file()
            # A kill that falls between two files does not count.
            hits, deadline = 0, time.monotonic() + PATIENCE * CRASHES
            while hits < CRASHES:
                assert time.monotonic() < deadline, "too few kills fell in the middle of a file"
                time.sleep(moments.uniform(0, 0.03))
                if not unfinished_objects():
                    continue
                node.stop(signal.SIGKILL)
                hits += unfinished_objects() > 0
                start_again(node, store)
                wait_for_a_file()
        finally:
            stopping.set()
        for client in clients:
            client.result()

    letters = []
    for task, content in acknowledged:
        task = ended(node, task)
        assert digests(task["history"]) == [digest(content)]
        if state(task) == "COMPLETED":
            assert digests(task["artifacts"]) == [digest(content[::-1])]
        else:
            letters.append((task["id"], "in_doubt"))
    kept = node.admin.call("GET", "/api/dead-letters?pageSize=1000")["deadLetters"]
    assert sorted((letter["taskId"], letter["kind"]) for letter in kept) == sorted(letters)
    assert set(witness.arrivals.values()) == {1}

    assert node.admin.call("DELETE", "/api/tasks?anonymous=true") == {"erased": len(acknowledged)}
    assert place.size() == store.number("SELECT count(*) FROM objects") == 0


# These add another caller's failed tasks, which are older than the sample's own. They have no
# logs, since an upgrade reads none.
GROW_SQLITE = """
    INSERT INTO shelves VALUES (100, 'witness', 'other', 4, 1, 0, 1, {count});
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
    INSERT INTO tasks
    SELECT CAST(printf('%016d', n) AS BLOB), 100, 1700000000000 + n, n, '', '', '', 0, 0
    FROM numbers;"""
GROW_POSTGRES = """
    INSERT INTO counts VALUES (md5('other')::uuid, 4, true, 0, 'witness', 'other', {count});
    INSERT INTO tasks
    SELECT md5(n::text)::uuid, md5('other')::uuid, md5(n::text)::uuid, 5, 1700000000000 + n, NULL,
        4, 0, true, false, false, 'witness', 'other', '', '', '', ''
    FROM generate_series(1, {count}) n;"""


def check_upgraded(node, sample, added):
    total = sample.record["contents"]["listed"]["totalSize"] + added
    assert node.admin.call("GET", "/api/tasks?pageSize=1")["totalSize"] == total
    sample.check(node)


def test_a_crash_while_a_file_is_upgraded_starts_over(new_store, cluster_on, sample_witness):
    store, added, moments = new_store("sqlite"), 300_000, random.Random(7)
    sample = Sample(1, store, sample_witness)
    store.run(GROW_SQLITE.format(count=added))
    cluster, log = cluster_on(store, sample_witness, *KEEP_FOREVER), Path(f"{store.path}-wal")

    def last_write():
        return log.stat().st_mtime_ns if log.exists() and log.stat().st_size else 0

    for _ in range(CRASHES):
        before, deadline = last_write(), time.monotonic() + PATIENCE
        node = cluster.start_node()
        # The upgrade outgrows SQLite's cache, so it reaches the write-ahead log before its commit.
        while last_write() in (0, before):
            assert time.monotonic() < deadline, "the upgrade wrote nothing"
            time.sleep(0.001)
        time.sleep(moments.uniform(0, 0.01))
        node.stop(signal.SIGKILL)
        assert store.format() == 1

    check_upgraded(cluster.nodes(1)[0], sample, added)
    assert store.number("SELECT count(*) FROM timeline_tasks WHERE updated < 1.71e12") == added
    assert store.number("SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1


@contextmanager
def table_locked(store, table):
    command = [PROGRAMS / "psql", "-XAtq", store.location]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as session:
        print(f"BEGIN; LOCK a2a_gateway.{table}; SELECT 'locked';", file=session.stdin, flush=True)
        assert session.stdout.readline() == "locked\n"
        yield


@pytest.mark.parametrize("session", ["goes_on", "ends"])
def test_a_crash_while_postgres_is_upgraded_leaves_one_format_or_the_other(
    session, new_store, cluster_on, sample_witness
):
    store, added = new_store("postgres"), 5_000
    sample = Sample(1, store, sample_witness)
    store.run(GROW_POSTGRES.format(count=added))
    store.expire_leases()
    cluster = cluster_on(store, sample_witness, *KEEP_FOREVER)
    waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

    def wait_for_sessions(count):
        wait_for(lambda: store.number(f"SELECT count(*) FROM {waiting}") == count, "the upgrade")

    # The upgrade changes every other table before it reads this one.
    with table_locked(store, "counts"):
        crashed = cluster.start_node()
        wait_for_sessions(1)
        crashed.stop(signal.SIGKILL)
        if session == "ends":
            store.run(f"SELECT pg_terminate_backend(pid) FROM {waiting}")
            wait_for_sessions(0)
            assert store.format() == 1
            assert store.number("SELECT count(*) FROM nodes") == 2
        node = cluster.start_node()
        wait_for_sessions(1 if session == "ends" else 2)
    node.wait_until_it_serves()
    check_upgraded(node, sample, added)
