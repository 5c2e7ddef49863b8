"""The parts of the admin API that the console is built on."""

import json

import httpx

from harness.processes import ROOT
from rig.gateway import ADMIN_TOKEN, Gateway, message


def test_a_search_pages_and_filters_across_callers(gateway):
    sent = [gateway.send(text) for text in ["count", "fail", "ask"]]
    played = gateway.admin.post("/api/agents/echo/message:stream", json={"message": message("hi")})
    own = json.loads(played.text.splitlines()[0])["task"]["id"]

    def found(**query):
        return [task["id"] for task in gateway.api("tasks", **query)["tasks"]]

    first = gateway.api("tasks", pageSize=3)
    assert [task["id"] for task in first["tasks"]] == [own, sent[2]["id"], sent[1]["id"]]
    assert (first["totalSize"], found(pageToken=first["nextPageToken"])) == (4, [sent[0]["id"]])
    assert found(state="input-required") == [sent[2]["id"]]
    assert found(contextId=sent[1]["contextId"], state="TASK_STATE_FAILED") == [sent[1]["id"]]
    assert (found(caller="(console)"), found(agent="away")) == ([own], [])
    assert gateway.client.get(f"/echo/tasks/{own}").status_code == 404

    log = gateway.admin.get(f"/api/tasks/{own}/events").text.splitlines()
    positions = [json.loads(line)["position"] for line in log]
    assert positions == list(range(1, gateway.api(f"tasks/{own}")["events"] + 1))


def test_bad_requests_name_their_cause(gateway):
    for method, path, status, cause in [
        ("GET", "tasks?state=done", 400, "state"),
        ("GET", "tasks?agnet=echo", 400, "agnet"),
        ("GET", "tasks?pageToken=x", 400, "pageToken"),
        ("GET", "traffic?seconds=0", 400, "seconds"),
        ("GET", "tasks/x/events", 404, "task not found"),
        ("POST", "agents/nobody/message:stream", 404, "nobody"),
        ("POST", "agents/echo/message:stream", 400, "JSON"),
    ]:
        answer = gateway.admin.request(method, f"/api/{path}")
        assert answer.status_code == status, path
        assert cause in answer.json()["error"]["message"], path


def test_only_the_consoles_files_need_no_token(agents, tmp_path):
    folder = ROOT / "src/admin/console"
    files = [path for path in folder.rglob("*") if path.suffix in {".js", ".css", ".svg"}]
    with (
        Gateway(tmp_path, agents, f'[admin]\ntoken = "{ADMIN_TOKEN}"') as gateway,
        httpx.Client(base_url=gateway.admin_url, timeout=None) as stranger,
    ):
        for path in ["/", *(f"/console/{file.relative_to(folder)}" for file in files)]:
            policy = stranger.get(path).raise_for_status().headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy
            assert "unsafe" not in policy
        for path in ["/metrics", "/api/tasks", "/api/agents", "/api/traffic", "/console/mod.rs"]:
            assert stranger.get(path).status_code == 401, path
