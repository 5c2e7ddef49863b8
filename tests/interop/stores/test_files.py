"""Large raw parts in the store, in a folder and in an S3 bucket, with the official SDK."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from uuid import uuid4

import httpx
import pytest

from harness.files import KIB, InBucket, InFolder, content_of, digest, digests, raw_part
from harness.lone import TLS
from harness.peers import AGENT_PROGRAMS, PYTHON
from harness.processes import PATIENCE, Process, wait_for
from harness.rest import Refused, answer
from harness.tasks import fold, message, state

LARGE = content_of(300 * KIB)
SMALL = content_of(100 * KIB, "small")


@pytest.fixture(scope="module")
def sdk_agent():
    """It answers `echo` with the message's own parts."""
    with Process(AGENT_PROGRAMS["py10"]) as program:
        yield SimpleNamespace(url=json.loads(program.expect(r"^(\{.*\})$"))["jsonrpc"])


@pytest.fixture
def sdk_client(client_of):
    return lambda node, binding="jsonrpc": client_of(
        PYTHON[binding], f"http://127.0.0.1:{node.port}/witness"
    )


def echo(content):
    return message("echo", raw_part(content, filename="report.pdf", mediaType="application/pdf"))


def download(url, **headers):
    return httpx.get(url, headers=headers, timeout=PATIENCE, verify=TLS)


def erase(node, task):
    assert node.admin.call("DELETE", f"/api/tasks/{task['id']}") == {"erased": 1}


def refusal_of(call):
    with pytest.raises(Refused) as refusal:
        call()
    return refusal.value.status, json.loads(refusal.value.args[1])["error"]


def test_a_file_comes_back_whole_and_is_stored_once(store, place, serve, sdk_agent, sdk_client):
    node = serve(store, sdk_agent, *place.settings)
    first = sdk_client(node).send(echo(LARGE))["task"]
    second = fold(list(sdk_client(node, "rest").stream(echo(LARGE))))
    for task in (first, second):
        assert state(task) == "COMPLETED"
        assert digests(task["artifacts"]) == [digest(LARGE)]
    assert place.size() == len(LARGE)
    assert store.number("SELECT sum(length(outline)) FROM appends") < 8 * KIB

    # The second task alone keeps the file, and a new gateway has nothing in memory.
    erase(node, first)
    node.restart()
    task = sdk_client(node).get(second["id"])
    assert digests(task["history"] + task["artifacts"]) == [digest(LARGE)] * 2
    part = task["artifacts"][0]["parts"][1]
    assert (part["filename"], part["mediaType"]) == ("report.pdf", "application/pdf")

    erase(node, second)
    assert place.size() == store.number("SELECT count(*) FROM objects") == 0


@pytest.mark.parametrize(
    ("store", "place"),
    [("sqlite", "store"), ("postgres", "store"), ("sqlite", "folder"), ("postgres", "s3")],
    indirect=True,
)
def test_a_link_downloads_the_file_or_a_range(store, place, serve, sdk_agent, sdk_client):
    node = serve(store, sdk_agent, "agents.witness.inline_limit = '64KiB'", *place.settings)
    content = content_of(place.piece_size + 12_345)
    task = sdk_client(node).send(echo(content))["task"]
    link = task["artifacts"][0]["parts"][1]["url"]

    whole = download(link)
    assert (whole.status_code, digest(whole.content)) == (200, digest(content))
    assert whole.headers["Content-Type"] == "application/pdf"
    assert whole.headers["Content-Disposition"].startswith("attachment")

    # The range spans the border between two pieces.
    first, last = place.piece_size - 10, place.piece_size + 9
    some = download(link, Range=f"bytes={first}-{last}")
    assert (some.status_code, some.content) == (206, content[first : last + 1])
    assert some.headers["Content-Range"] == f"bytes {first}-{last}/{len(content)}"
    assert download(link, Range="bytes=-7").content == content[-7:]
    assert download(link, Range=f"bytes={len(content)}-").status_code == 416

    erase(node, task)
    assert download(link).status_code == 404


@pytest.mark.parametrize("place", ["folder", "s3"], indirect=True)
def test_erasure_and_retention_remove_only_the_gateways_own_objects(
    store, place, serve, sdk_agent, sdk_client
):
    node = serve(store, sdk_agent, *place.settings)
    # Its name is like those of the gateway's objects, as another store's would be.
    place.put(foreign := f"{uuid4()}.0", b"foreign")
    erased = sdk_client(node).send(echo(SMALL))["task"]
    expired = sdk_client(node).send(echo(SMALL[::-1]))["task"]
    assert len(place.names()) == 3

    erase(node, erased)
    assert len(place.names()) == 2
    node.stop()

    node = serve(store, sdk_agent, "agents.witness.retention = '1s'", *place.settings)
    wait_for(lambda: place.names() == {foreign}, "retention to remove the file")
    assert refusal_of(lambda: node.get(expired))[0] == 404
    assert place.get(foreign) == b"foreign"


def test_a_file_that_is_being_erased_can_be_sent_again(store, serve, witness):
    node, content = serve(store, witness), content_of(40 * KIB)

    def send_and_erase():
        for _ in range(20):
            task = node.send(message("ask", raw_part(content)))
            assert digests(task["history"]) == [digest(content)]
            erase(node, task)

    with ThreadPoolExecutor() as threads:
        for client in [threads.submit(send_and_erase) for _ in range(3)]:
            client.result()
    wait_for(lambda: not store.number("SELECT count(*) FROM objects"), "the last object to go")


def test_older_files_are_read_and_erased_where_they_are(store, serve, witness, tmp_path):
    folders = [InFolder(tmp_path / name) for name in ("old", "new")]
    tasks = {}
    for number, settings in enumerate([[], *(folder.settings for folder in folders)]):
        node = serve(store, witness, *settings)
        content = content_of(40 * KIB, number)
        tasks[content] = node.send(message("ask", raw_part(content)))
        node.stop()
    assert [folder.size() for folder in folders] == [40 * KIB] * 2

    node = serve(store, witness)
    for content, task in tasks.items():
        assert digests(node.get(task)["history"]) == [digest(content)]
        erase(node, task)
    assert [folder.names() for folder in folders] == [set(), set()]


def test_nothing_is_lost_while_s3_is_away(store, s3, serve, witness):
    bucket = InBucket(s3, uuid4().hex)
    node = serve(store, witness, *bucket.settings)
    kept, doomed = (node.send(message("ask", raw_part(it))) for it in (SMALL, SMALL[1:]))
    # A gateway has the files that it has just written in memory.
    node.restart()
    running = node.hold(held := message("hold"))
    refused = message("reverse", raw_part(SMALL[2:]))

    s3.stop()
    try:
        witness.by_message[held["messageId"]].attach(SMALL[3:])
        witness.release(held)
        for call in (lambda: node.send(refused), lambda: node.get(kept)):
            status, error = refusal_of(call)
            assert (status, error["status"]) == (503, "UNAVAILABLE")
        assert not witness.arrivals[refused["messageId"]]
        assert refusal_of(lambda: erase(node, doomed))[0] == 503
        assert refusal_of(lambda: node.get(doomed))[0] == 404
        assert state(node.send(message("ask"))) == "INPUT_REQUIRED", "it needs no file"
        assert state(node.get(running)) == "WORKING"
    finally:
        s3.start()
        s3.wait_until_it_takes_writes()

    wait_for(lambda: state(node.get(running)) != "WORKING", "the running task's end")
    task = node.get(running)
    assert (state(task), answer(task)) == ("COMPLETED", "one two")
    assert digests(task["artifacts"]) == [digest(SMALL[3:])]
    assert digests(node.get(kept)["history"]) == [digest(SMALL)]
    assert digests(node.send(refused)["artifacts"]) == [digest(SMALL[2:][::-1])]
    assert set(witness.arrivals.values()) == {1}

    assert node.admin.call("DELETE", "/api/tasks?anonymous=true") == {"erased": 4}
    assert bucket.names() == set()
