"""Builds messages, and reads tasks and streams, in the JSON of A2A 1.0."""

import time
from uuid import uuid4

from harness.processes import PATIENCE


def message(text, *parts, **fields):
    """A user's message. Its id is new, since the gateway takes a repeated one for a retry."""
    parts = [{"text": text}, *parts]
    return {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": parts, **fields}


def follow_up(task, text):
    return message(text, taskId=task["id"], contextId=task["contextId"])


def text(holder):
    return "".join(part.get("text", "") for part in holder["parts"])


def answer(task):
    return "".join(text(artifact) for artifact in task.get("artifacts", []))


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


def status_text(task):
    return text(task["status"]["message"])


def updates(events, kind):
    return [event[kind] for event in events if kind in event]


def fold(events):
    """The task that a client holds after a stream, which must open with that task and no other."""
    first, *rest = events
    task = dict(first["task"])
    artifacts = {artifact["artifactId"]: artifact for artifact in task.get("artifacts", [])}
    for event in rest:
        [(kind, update)] = event.items()
        assert kind in ("statusUpdate", "artifactUpdate"), event
        assert (update["taskId"], update["contextId"]) == (task["id"], task["contextId"])
        if kind == "statusUpdate":
            task["status"] = update["status"]
            continue
        artifact = update["artifact"]
        before = artifacts[artifact["artifactId"]]["parts"] if update.get("append") else []
        artifacts[artifact["artifactId"]] = artifact | {"parts": before + artifact["parts"]}
    return task | {"artifacts": list(artifacts.values())}


def poll(client, task_id, until):
    """Reads the task again and again until `until(task)` holds, and returns it."""
    deadline = time.monotonic() + PATIENCE
    while not until(task := client.get(task_id)):
        assert state(task) in ("SUBMITTED", "WORKING"), task
        assert time.monotonic() < deadline, task
        time.sleep(0.01)
    return task


def is_completed(task):
    return state(task) == "COMPLETED"


class Held:
    """A task whose agent has written "before " and now waits, so that it can be caught running."""

    def __init__(self, client):
        self.client, self.key = client, uuid4().hex
        self.stream = client.stream(message(f"hold {self.key}"))
        self.events = [next(self.stream)]
        while answer(fold(self.events)) != "before ":
            self.events.append(next(self.stream))
        self.id = fold(self.events)["id"]

    def release(self):
        assert is_completed(self.client.send(message(f"release {self.key}"))["task"])

    def outcome(self):
        """The task as its own stream leaves it."""
        return fold([*self.events, *self.stream])
