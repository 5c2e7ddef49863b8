"""Every released store opens whole, and its tasks go on. Never change a sample; add one."""

from pathlib import Path

import pytest

from harness.processes import ROOT
from harness.rest import answer
from harness.stores import KEEP_FOREVER, Sample

SAMPLES = sorted(Path(__file__).parent.glob("format-*/*.json"))
FORMATS = sorted({int(path.parent.name.removeprefix("format-")) for path in SAMPLES})

# The event id that format 1 gave the first chunk of its samples' running task.
FIRST_CHUNK = 6


@pytest.mark.parametrize("format", FORMATS, ids="format-{}".format)
def test_a_released_store_opens_whole_and_its_tasks_go_on(format, store, serve, sample_witness):
    sample = Sample(format, store, sample_witness)
    store.expire_leases()
    sample.check(serve(store, sample_witness, *KEEP_FOREVER))


def test_an_event_id_from_format_1_still_resumes(store, serve, sample_witness):
    sample = Sample(1, store, sample_witness)
    store.expire_leases()
    node = serve(store, sample_witness, *KEEP_FOREVER)
    task, chunks = {"id": sample.record["ids"]["hold"]}, list(sample.running.text)

    # Format 1 stored many chunks in one row, so some of these are inside a row.
    counts = [1, 2, 16, 17, 60, len(chunks)]
    streams = [node.subscribe(task, after=FIRST_CHUNK + count - 1) for count in counts]
    sample.running.say("end", then="COMPLETED")
    for count, stream in zip(counts, streams, strict=True):
        (_, opening), *news = stream
        assert answer(opening) == "".join(chunks[:count])
        missed = list(enumerate(chunks, FIRST_CHUNK))[count:]
        assert [(id, answer(event)) for id, event in news[: len(missed)]] == missed
        assert answer(*(event for _, event in news[len(missed) :])) == "end"


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_present_format_has_a_sample(kind):
    formats = len(list((ROOT / "src/store" / kind / "migrations").iterdir()))
    assert Path(__file__).with_name(f"format-{formats}") / f"{kind}.json" in SAMPLES
