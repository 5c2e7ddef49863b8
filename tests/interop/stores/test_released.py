"""Every released store opens whole, and its tasks go on. Never change a sample; add one."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.postgres import PROGRAMS, Postgres
from harness.processes import ROOT, wait_for
from harness.rest import answer, message, state
from harness.stores import AGENT_PORT, contents, gateway_on
from harness.witness import Witness

SAMPLES = sorted(Path(__file__).parent.glob("format-*/*.json"))


@pytest.fixture
def store(sample, tmp_path):
    if sample.stem == "sqlite":
        yield shutil.copy(sample.with_suffix(".db"), tmp_path)
        return
    with Postgres() as postgres:
        url = postgres.url(postgres.new_database())
        restore = ["-Xq", "--set=ON_ERROR_STOP=1", "--file", sample.with_suffix(".sql"), url]
        subprocess.run([PROGRAMS / "psql", *restore], check=True, stdout=subprocess.DEVNULL)
        yield url


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_store_opens_whole_and_its_tasks_go_on(sample, store, tmp_path):
    record = json.loads(sample.read_text(encoding="utf-8"))
    ids, messages = record["ids"], record["messages"]
    with Witness(AGENT_PORT) as witness:
        jobs = [witness.remember(snapshot) for snapshot in record["jobs"]]
        [running] = [job for job in jobs if job.state == "WORKING"]
        with gateway_on(store, tmp_path, witness) as node:
            assert contents(node) == record["contents"]

            assert node.send(messages["work"])["id"] == ids["work"]
            assert not witness.arrivals, "a retry joins its first attempt"

            wait_for(lambda: witness.notified[ids["ask"]], "the notification that was waiting")
            assert answer(node.send(message("yes", taskId=ids["ask"]))) == "yes"

            running.say("end", then="COMPLETED")
            held = {"id": ids["hold"]}
            wait_for(lambda: state(node.get(held)) == "COMPLETED", "the running task's end")
            assert answer(node.get(held)) == "".join(running.text)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_present_format_has_a_sample(kind):
    formats = len(list((ROOT / "src/store" / kind / "migrations").iterdir()))
    assert Path(__file__).with_name(f"format-{formats}") / f"{kind}.json" in SAMPLES
