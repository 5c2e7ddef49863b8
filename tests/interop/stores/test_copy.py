"""`a2a-gateway store copy` as a move and as a backup."""

import hashlib
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from harness.cluster import refusal
from harness.command import FAILED, Command
from harness.files import KIB, InBucket, InFolder, InStore, content_of, digest, digests, raw_part
from harness.load import checked_load
from harness.nginx import nginx
from harness.processes import free_port, wait_for
from harness.rest import answer, state
from harness.stores import KEEP_FOREVER, Sample, contents
from harness.tasks import message
from harness.witness import WORK

FILE = content_of(300 * KIB)


@pytest.fixture
def copy(tmp_path):
    """Returns what the command printed, on stdout and stderr."""

    def copy(source, target, *flags, **options):
        arguments = ["store", "copy", source.location, target.location, *flags]
        return "".join(Command(tmp_path).run(*arguments, **options))

    return copy


def events_of(node, task):
    return list(node.subscribe(task, after=1))


def test_a_store_moves_to_postgres_and_back(new_store, copy, serve, witness):
    file, database, second_file = map(new_store, ["sqlite", "postgres", "sqlite"])
    node = serve(file, witness)
    witness.takes_notifications = False
    hook = {"url": f"{witness.url}/hook", "token": "a-token"}
    ended = [
        (sent, node.send(sent))
        for sent in (message("work"), message("fail"), message("reverse", raw_part(FILE)))
    ]
    follow_up = message("yes", taskId=node.send(message("ask"))["id"])
    ended.append((follow_up, node.send(follow_up)))
    # After each move, one waiting task and one running task go on.
    waiting = [node.send(message("ask"), taskPushNotificationConfig=hook) for _ in range(2)]
    running = [(sent, node.hold(sent)) for sent in (message("hold"), message("hold"))]
    hooked = list(waiting)

    for source, target in [(file, database), (database, second_file)]:
        before, logs = contents(node), [events_of(node, task) for _, task in ended]
        held, task = running.pop()
        last_id, _ = next(node.subscribe(task))
        node.stop()
        counts = f"({2 * len(waiting)} open); files: 2; webhooks: 2; dead letters: 1"
        assert f"tasks: 8 {counts}" in copy(source, target)

        # The notifications have waited through both moves.
        witness.takes_notifications = target is second_file
        node = serve(target, witness)
        assert contents(node) == before
        assert [events_of(node, task) for _, task in ended] == logs
        assert [node.send(sent)["id"] for sent, _ in ended] == [task["id"] for _, task in ended]

        assert answer(node.send(message("yes", taskId=waiting.pop()["id"]))) == "yes"
        witness.release(held)
        assert answer(*(event for _, event in node.subscribe(task, after=last_id))) == "one two"
        assert set(witness.arrivals.values()) == {1}

    logs = {task["id"]: [id for id, _ in events_of(node, task)[1:]] for task in hooked}
    wait_for(lambda: all(log[-1] in witness.notified[id] for id, log in logs.items()), "webhooks")
    assert witness.notified == logs

    [letter] = before["letters"]["deadLetters"]
    assert node.admin.call("DELETE", f"/api/dead-letters/{letter['id']}") == {}


def test_ids_that_the_target_gives_out_follow_the_copied_ones(
    store, new_store, copy, serve, witness
):
    source, hook = new_store("sqlite"), {"url": f"{witness.url}/hook"}
    node = serve(source, witness)
    first = node.send(message("fail"), taskPushNotificationConfig=hook)
    node.stop()
    copy(source, store)

    node = serve(store, witness)
    second = node.send(message("fail"), taskPushNotificationConfig=hook)
    wait_for(lambda: witness.notified[second["id"]], "the new task's notification")
    letters = node.admin.call("GET", "/api/dead-letters")["deadLetters"]
    assert [letter["taskId"] for letter in letters] == [second["id"], first["id"]]


def test_a_target_with_tasks_is_refused_and_left_untouched(store, new_store, copy, serve, witness):
    source = new_store("sqlite")
    serve(source, witness).send(message("ask"))
    node = serve(store, witness)
    node.send(message("fail"))
    before = contents(node)
    node.stop()

    error = copy(source, store, code=FAILED)
    assert "holds tasks already" in error
    assert "open-sesame" not in error
    assert contents(serve(store, witness)) == before


def test_a_target_on_which_a_gateway_runs_is_refused(store, new_store, copy, serve, witness):
    source = new_store("sqlite")
    serve(source, witness).send(message("ask"))
    node = serve(store, witness)
    assert "gateway" in copy(source, store, code=FAILED)
    assert not node.call("GET", "/tasks").get("tasks")


def test_a_copy_of_a_damaged_file_fails_and_no_gateway_opens_it(
    store, new_store, copy, serve, witness, tmp_path
):
    source, folder = new_store("sqlite"), InFolder(tmp_path / "files")
    node = serve(source, witness, *folder.settings)
    task = node.send(message("ask", raw_part(FILE)))
    [name] = folder.names()
    folder.put(name, FILE[::-1])

    assert f"task {task['id']}: one of its files is damaged" in copy(source, store, code=FAILED)
    assert "copy" in refusal(store.location)


def test_a_backup_of_a_running_gateway_has_all_that_was_acknowledged(
    new_store, copy, serve, witness, tmp_path
):
    source, backup = new_store("sqlite"), new_store("sqlite")
    node = serve(source, witness)
    with checked_load(node.port, node.admin, witness, count=4) as load:
        acknowledged = [told[-1] for _, told in list(load.histories)]
        copy(source, backup)
        load.goes_on()
    assert not load.failed
    assert not list(tmp_path.glob("*snapshot*"))
    node.stop()

    node = serve(backup, witness)
    assert [node.get(task) for task in acknowledged] == acknowledged

    def finished_tasks():
        tasks = node.call("GET", "/tasks?includeArtifacts=true&pageSize=100")["tasks"]
        return all(state(task) not in ("SUBMITTED", "WORKING") for task in tasks) and tasks

    for task in wait_for(finished_tasks, "the tasks that were running"):
        assert answer(task) == (WORK if state(task) == "COMPLETED" else "")


def test_a_file_of_format_1_is_copied_and_not_changed(
    store, new_store, copy, serve, sample_witness
):
    source = new_store("sqlite")
    sample = Sample(1, source, sample_witness)
    before = hashlib.sha256(source.path.read_bytes()).digest()
    assert "tasks: 6 (2 open); files: 0; webhooks: 1; dead letters: 1" in copy(source, store)
    assert hashlib.sha256(source.path.read_bytes()).digest() == before
    sample.check(serve(store, sample_witness, *KEEP_FOREVER))


def test_a_database_of_format_1_is_refused_and_not_upgraded(new_store, copy, sample_witness):
    source, target = new_store("postgres"), new_store("sqlite")
    Sample(1, source, sample_witness)
    assert "it has format 1" in copy(source, target, code=FAILED)
    assert source.format() == 1
    assert not target.path.exists()


@pytest.mark.parametrize("where", ["store", "the_same_folder", "s3"])
def test_the_target_has_files_of_its_own(where, request, new_store, copy, serve, witness, tmp_path):
    source, target = new_store("sqlite"), new_store("postgres")
    folder = InFolder(tmp_path / "files")
    node = serve(source, witness, *folder.settings)
    tasks = [node.send(message("reverse", raw_part(FILE))) for _ in range(2)]

    if where == "store":
        place = InStore(target)
        copy(source, target)
    else:
        place = InBucket(request.getfixturevalue("s3"), uuid4().hex) if where == "s3" else folder
        copy(source, target, "--files", place.location)
    assert node.admin.call("DELETE", "/api/tasks?anonymous=true") == {"erased": 2}
    assert place.size() == 2 * len(FILE), "tasks that shared a file still share it"

    node = serve(target, witness, *place.settings)
    for task in map(node.get, tasks):
        assert digests(task["history"] + task["artifacts"]) == [digest(FILE), digest(FILE[::-1])]
    assert node.admin.call("DELETE", "/api/tasks?anonymous=true") == {"erased": 2}
    assert place.size() == folder.size() == 0


def test_a_fetched_file_is_copied_and_its_link_still_works(
    store, new_store, copy, serve, witness, tmp_path
):
    (tmp_path / "report").write_bytes(FILE)
    source, port = new_store("sqlite"), free_port()
    files = f"http://127.0.0.1:{port}/files/"
    setting = f"agents.witness.serve_files = ['{files}']"
    node = serve(source, witness, setting)
    task = node.hold(held := message("hold"))
    site = f"server {{ listen 127.0.0.1:{port}; location /files/ {{ alias {tmp_path}/; }} }}"
    with nginx(tmp_path, port, site):
        witness.by_message[held["messageId"]].attach_part({"url": f"{files}report"})
        witness.release(held)
        wait_for(lambda: state(node.get(task)) == "COMPLETED", "the task's end")
    link = urlsplit(node.get(task)["artifacts"][1]["parts"][0]["url"])
    node.stop()

    assert "files: 1;" in copy(source, store)
    with serve(store, witness, setting).open("GET", f"{link.path}?{link.query}") as download:
        assert digest(download.read()) == digest(FILE)
