"""Sample stores, as a released gateway leaves them, with what it said about their tasks.

As a program, it makes the samples of a new format in the folder that its argument names.
"""

import json
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from harness.cluster import Cluster, Node
from harness.databases import Store
from harness.postgres import PROGRAMS, Postgres
from harness.processes import SUITE, wait_for
from harness.rest import answer, message, state
from harness.witness import Witness

# A task remembers where its agent is, so this never changes. `free_port` gives higher ones.
AGENT_PORT = 19_741
KEEP_FOREVER = [
    f"agents.witness.{key} = '36500d'" for key in ("retention", "retry_window", "timeout")
]

RICH_PARTS = [
    {"raw": "AAH+/w==", "filename": "é.bin", "mediaType": "application/octet-stream"},
    {"data": {"z": [1, 1.5, None], "id": 9007199254740993}, "metadata": {"note": 'a\n"b"'}},
    {"url": "https://example.com/a"},
]


@contextmanager
def gateway_on(store, folder, witness):
    with Cluster(folder, store, witness) as cluster:
        cluster.add_settings(*KEEP_FOREVER)
        yield cluster.nodes(1)[0]


def contents(node):
    """All that clients and operators can read of the tasks."""
    listed = node.call("GET", "/tasks?includeArtifacts=true")
    return {
        "listed": listed,
        "tasks": [node.get(task) for task in listed["tasks"]],
        "webhooks": [
            node.call("GET", f"/tasks/{task['id']}/pushNotificationConfigs")
            for task in listed["tasks"]
        ],
        "letters": node.admin.call("GET", "/api/dead-letters"),
    }


class Sample:
    """One of the samples, with an agent that knows its tasks."""

    def __init__(self, format: int, store: Store, witness: Witness) -> None:
        folder = SUITE / f"stores/format-{format}"
        store.restore(folder)
        self.record = json.loads((folder / f"{store.kind}.json").read_text(encoding="utf-8"))
        self.witness = witness
        jobs = [witness.remember(snapshot) for snapshot in self.record["jobs"]]
        [self.running] = [job for job in jobs if job.state == "WORKING"]

    def check(self, node: Node) -> None:
        """The node has all that the sample had, and its tasks go on."""
        ids, witness = self.record["ids"], self.witness
        assert contents(node) == self.record["contents"]

        assert node.send(self.record["messages"]["work"])["id"] == ids["work"]
        assert not witness.arrivals, "a retry joins its first attempt"

        wait_for(lambda: witness.notified[ids["ask"]], "the notification that was waiting")
        assert answer(node.send(message("yes", taskId=ids["ask"]))) == "yes"

        self.running.say("end", then="COMPLETED")
        held = {"id": ids["hold"]}
        wait_for(lambda: state(node.get(held)) == "COMPLETED", "the running task's end")
        assert answer(node.get(held)) == "".join(self.running.text)


def fill(store, folder):
    """Leaves a task in each condition, and crashes."""
    with Witness(AGENT_PORT) as witness, gateway_on(store, folder, witness) as node:
        witness.takes_notifications = False
        messages = {name: message(name) for name in ("work", "fail", "ask", "hold")}
        messages["work"]["parts"] += RICH_PARTS
        messages["ask"]["contextId"] = "made-up"
        webhook = {"url": f"{witness.url}/hook", "token": "a-token"}
        tasks = {name: node.send(messages[name]) for name in ("work", "fail")}
        tasks["ask"] = node.send(messages["ask"], taskPushNotificationConfig=webhook)

        canceled = node.hold(message("hold"))
        assert state(node.call("POST", f"/tasks/{canceled['id']}:cancel", {})) == "CANCELED"
        node.send(message("yes", taskId=node.send(message("ask"))["id"]))

        tasks["hold"] = node.hold(messages["hold"])
        running = witness.by_message[messages["hold"]["messageId"]]
        for number in range(100):
            running.say(f"{number} ")
        wait_for(lambda: answer(node.get(tasks["hold"])).endswith("99 "), "the chunks")

        record = {
            "contents": contents(node),
            "messages": messages,
            "ids": {name: task["id"] for name, task in tasks.items()},
            "jobs": [job.snapshot() for job in witness.jobs.values()],
        }
        node.tell(signal.SIGKILL)
        node.exit_code()
    return json.dumps(record, ensure_ascii=False) + "\n"


def make(samples):
    samples.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        file = Path(scratch, "tasks.db")
        (samples / "sqlite.json").write_text(fill(file, Path(scratch)), encoding="utf-8")
        with closing(sqlite3.connect(file)) as crashed:
            crashed.execute("VACUUM INTO ?", [str(samples / "sqlite.db")])

        url = postgres.url(postgres.new_database())
        (samples / "postgres.json").write_text(fill(url, Path(scratch)), encoding="utf-8")
        dump = [PROGRAMS / "pg_dump", "--no-owner", "--inserts", url]
        lines = subprocess.check_output(dump, encoding="utf-8").splitlines(keepends=True)
        # Commands to psql, which only some of its versions know.
        statements = "".join(line for line in lines if not line.startswith("\\"))
        (samples / "postgres.sql").write_text(statements, encoding="utf-8")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
