"""What a message carries, and the forms that its answer takes."""

import base64
import json
from uuid import uuid4

from harness.peers import Feature, on_routes
from harness.tasks import (
    Held,
    answer,
    fold,
    is_completed,
    message,
    poll,
    state,
    status_text,
    text,
    updates,
)

EVERY_BYTE = base64.b64encode(bytes(range(256))).decode()
FILE_URL = "https://files.example/report%202.pdf?page=1&q=a+b"
# Keys that some version of the protocol also uses, which a translation must leave alone.
DATA = {"kind": "text", "type": "file", "parts": [{"n": 1.5}, True], "task_id": {"": "é"}}


def echo(client, *parts):
    task = client.send(message("echo", *parts))["task"]
    assert is_completed(task)
    [artifact] = task["artifacts"]
    return artifact["parts"][1:]


@on_routes()
def test_text_url_and_data_parts_arrive_unchanged(client):
    awkward = 'Grüße, 世界 🚀 "quoted" \\ \r\ndata: x\n\n\u2028\u0085'
    words, link, data = echo(client, {"text": awkward}, {"url": FILE_URL}, {"data": DATA})
    assert (words["text"], link["url"], data["data"]) == (awkward, FILE_URL, DATA)


@on_routes(Feature.FILE_BYTES)
def test_a_files_bytes_arrive_unchanged(client):
    [file] = echo(client, {"raw": EVERY_BYTE})
    assert file["raw"] == EVERY_BYTE


@on_routes(Feature.PART_DETAILS)
def test_parts_keep_their_names_types_and_metadata(client):
    parts = [
        {"raw": EVERY_BYTE, "filename": "bytes.bin", "mediaType": "application/octet-stream"},
        {"url": FILE_URL, "filename": "report 2.pdf", "mediaType": "application/pdf"},
        {"text": "noted", "metadata": DATA},
    ]
    assert echo(client, *parts) == parts


@on_routes(Feature.NULL_IN_DATA)
def test_data_keeps_its_nulls_and_empty_values(client):
    data = {"null": None, "list": [None], "zero": 0, "no": False, "text": "", "object": {}}
    [part] = echo(client, {"data": data})
    assert part["data"] == data


@on_routes(Feature.ANY_DATA)
def test_data_may_be_any_json_value(client):
    parts = [{"data": value} for value in ([1, "two"], "text", 2.5, True)]
    assert echo(client, *parts) == parts


@on_routes()
def test_a_stream_adds_up_to_the_stored_task(client):
    streamed = fold(client.stream(message("count")))
    stored = client.get(streamed["id"])
    for task in streamed, stored:
        assert (state(task), answer(task)) == ("COMPLETED", "one two three")
        assert len(task["artifacts"]) == 1


@on_routes(Feature.CHUNKS | Feature.APPEND_FLAG)
def test_chunks_are_relayed_one_by_one(client):
    chunks = updates(client.stream(message("count")), "artifactUpdate")
    assert [
        (text(chunk["artifact"]), chunk.get("append", False), chunk.get("lastChunk", False))
        for chunk in chunks
    ] == [("one ", False, False), ("two ", True, False), ("three", True, True)]


@on_routes()
def test_a_stream_shows_work_before_it_is_finished(client):
    held = Held(client)
    assert state(client.get(held.id)) == "WORKING"
    held.release()
    task = held.outcome()
    assert (state(task), answer(task)) == ("COMPLETED", "before after")


@on_routes()
def test_return_immediately_gives_a_task_to_poll(client):
    key = uuid4().hex
    task = client.send(message(f"hold {key}"), returnImmediately=True)["task"]
    assert state(task) in ("SUBMITTED", "WORKING")
    poll(client, task["id"], until=answer)
    client.send(message(f"release {key}"))
    assert answer(poll(client, task["id"], until=is_completed)) == "before after"


@on_routes(Feature.BARE_MESSAGE)
def test_an_agent_may_answer_with_a_bare_message(client):
    sent = client.send(message("ping"))
    [streamed] = client.stream(message("ping"))
    for reply in sent["message"], streamed["message"]:
        assert (reply["role"], text(reply)) == ("ROLE_AGENT", "pong")


@on_routes()
def test_a_failed_task_keeps_the_agents_reason(client):
    task = client.send(message("fail"))["task"]
    assert (state(task), status_text(task)) == ("FAILED", "Out of ink.")


@on_routes()
def test_a_repeated_message_runs_once(client):
    retried = message("ids")
    first, second = client.send(retried)["task"], client.send(retried)["task"]
    assert (second["id"], answer(second)) == (first["id"], answer(first))


@on_routes(Feature.REFERENCES)
def test_the_agent_sees_its_own_ids(client):
    first = client.send(message("ids"))["task"]
    related = message("ids", contextId=first["contextId"], referenceTaskIds=[first["id"]])
    second = client.send(related)["task"]
    assert second["contextId"] == first["contextId"]

    seen_first, seen_second = json.loads(answer(first)), json.loads(answer(second))
    assert seen_first["task"] != first["id"]
    assert seen_second["context"] == seen_first["context"]
    assert seen_second["references"] == [seen_first["task"]]
