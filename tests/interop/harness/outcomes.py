"""What a client ends up with after one turn, and how two such outcomes differ."""

import json
import re
from dataclasses import dataclass, field

from agents.recital import FAILURE
from harness.tasks import state, text

GENERATED_ID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\b[0-9a-f]{12}\b")
RUNNING = ("SUBMITTED", "WORKING")


def without_ids(value):
    return json.loads(GENERATED_ID.sub("<id>", json.dumps(value, ensure_ascii=False)))


def brief(value):
    shown = repr(value)
    return shown if len(shown) <= 200 else f"{shown[:80]}…{shown[-80:]} ({len(shown)} characters)"


@dataclass
class Outcome:
    """Built by applying a turn's events, in the JSON of A2A 1.0, in order.

    `history` is the agent's text in the history of the opening Task, for that task alone.
    `progress` is its text in Messages and in the statuses before the last.
    `error` is the `CallError` that ended the call, if one did.
    """

    task_id: str | None = None
    context_id: str | None = None
    state: str | None = None
    status: str = ""
    history: str = ""
    progress: str = ""
    artifacts: dict = field(default_factory=dict)
    metadata: dict = field(default_factory=dict)
    error: Exception | None = None

    def apply(self, event):
        [(kind, body)] = event.items()
        is_first = self.context_id is None
        self.task_id = body["id"] if kind == "task" else body.get("taskId")
        self.context_id = body["contextId"]
        if kind == "message":
            self.progress += text(body)
            return
        self.metadata |= body.get("metadata", {})
        if kind == "artifactUpdate":
            self._add_artifact(body["artifact"], body.get("append"))
            return
        self.state = state(body)
        self.status = text({"parts": []} | body["status"].get("message", {}))
        if self.state in RUNNING:
            self.progress += self.status
        for artifact in body.get("artifacts", []):
            self._add_artifact(artifact, append=False)
        if kind == "task" and is_first:
            self.history = "".join(
                text({"parts": []} | each)
                for each in body.get("history", [])
                if each["role"] == "ROLE_AGENT" and each.get("taskId", body["id"]) == body["id"]
            )

    def _add_artifact(self, artifact, append):
        held = self.artifacts.get(artifact["artifactId"]) if append else None
        whole = held | {"parts": held["parts"] + artifact["parts"]} if held else artifact
        self.artifacts[artifact["artifactId"]] = whole

    @property
    def has_failed(self):
        return self.error is not None or self.state == "FAILED"

    @property
    def form_of_failure(self):
        """A failed task, or else the kind of error that the client raised."""
        return self.error.kind if self.error and self.state != "FAILED" else self.state

    @property
    def answer(self):
        """The text from the first of the places where frameworks put their answers."""
        in_artifacts = "".join(map(text, self.artifacts.values()))
        return in_artifacts or self.status or self.history or self.progress

    @property
    def reason(self):
        """All that the client was told about a failure."""
        return " ".join([self.status, self.history, self.progress, str(self.error or "")])

    @property
    def described_artifacts(self):
        """The artifacts, whatever their ids and however their text is cut into parts."""
        return [
            {key: each.get(key) for key in ("name", "description", "metadata")}
            | {"text": text(each)}
            for each in self.artifacts.values()
        ]

    @property
    def part_count(self):
        return sum(len(artifact["parts"]) for artifact in self.artifacts.values())


def differences(direct, relayed):
    """The aspects in which the outcome through the gateway is not as good as the direct one.

    Each aspect's name maps to a line that shows both values. The gateway may join parts, add
    metadata and progress reports, and explain a failure better. It may change nothing else.
    """
    found = {}

    def compare(aspect, ours, theirs, is_as_good=lambda ours, theirs: ours == theirs):
        ours, theirs = without_ids(ours), without_ids(theirs)
        if not is_as_good(ours, theirs):
            found[aspect] = f"{aspect}: direct {brief(ours)}, gateway {brief(theirs)}"

    def is_within(ours, theirs):
        return ours in theirs

    compare("failed", direct.has_failed, relayed.has_failed)
    if direct.has_failed:
        compare("form", direct.form_of_failure, relayed.form_of_failure)
        reason = FAILURE if FAILURE in direct.reason else direct.status
        compare("reason", reason, relayed.reason, is_within)
        return found

    compare("state", direct.state, relayed.state)
    compare("answer", direct.answer, relayed.answer)
    compare("artifacts", direct.described_artifacts, relayed.described_artifacts)
    # Several clients put a separator between parts, so more parts make another text.
    compare("parts", direct.part_count, relayed.part_count, lambda ours, theirs: theirs <= ours)
    # An answer that came in no artifact and no status may be repeated in the final status.
    if direct.artifacts or direct.status:
        compare("status", direct.status, relayed.status)
    compare("history", direct.history, relayed.history)
    compare("progress", direct.progress, relayed.progress, is_within)
    compare(
        "metadata", direct.metadata, {key: relayed.metadata.get(key) for key in direct.metadata}
    )
    return found
