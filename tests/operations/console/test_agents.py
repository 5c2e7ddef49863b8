"""The list of agents, and an agent's page."""

import json
import os
import re
import subprocess
import uuid

import pytest
from playwright.sync_api import expect

from harness.processes import PATIENCE, TOOLS, wait_for
from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, press, tab_to, visit
from rig.gateway import ADMIN_TOKEN, message
from rig.installation import on_sqlite

LONG_NAME = "W" * 64


def open_dialog(page, button):
    page.get_by_role("main").get_by_role("button", name=button).click()
    return page.get_by_role("dialog")


def submit(dialog, verb):
    dialog.get_by_role("button", name=verb, exact=True).click()


def settings_of(gateway, name):
    return gateway.api(f"agents/{name}")["settings"]


def status_of_a_call(gateway, name):
    return gateway.client.post(f"/{name}/message:send", json={"message": message("hi")}).status_code


def test_the_keyboard_alone_registers_pauses_resumes_and_removes(page, shared, agents):
    def act(verb, outcome):
        press(page, page.get_by_role("main").get_by_role("button", name=verb))
        press(page, page.get_by_role("dialog").get_by_role("button", name=verb))
        expect(page.locator("#outcome")).to_contain_text(outcome)

    def wait_for_status(status):
        wait_for(lambda: status_of_a_call(shared, "typed") == status, f"the status {status}")

    visit(page, shared, "agents")
    press(page, page.get_by_role("button", name="Register an agent"))
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type("typed")
    tab_to(page, page.get_by_role("textbox", name="URL"))
    page.keyboard.insert_text(agents["echo"])
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("Registered typed.")
    expect(page.locator(".heading .badge")).to_have_text("Up")
    expect(page).to_have_title(re.compile("^typed"))
    wait_for_status(200)

    act("Pause", "Paused typed.")
    expect(page.locator(".heading .badge")).to_have_text(["Up", "Paused"])
    wait_for_status(503)
    act("Resume", "Resumed typed.")
    wait_for_status(200)
    act("Remove", "Removed typed.")
    wait_for_status(404)
    page.go_back()
    expect(page.get_by_text("No such agent")).to_be_visible()


@on_sqlite
def test_a_bad_registration_names_its_cause_and_keeps_the_form(page, shared, own_agent, agent_urls):
    shared.send("count", agent=own_agent)
    visit(page, shared, "agents")
    dialog = open_dialog(page, "Register an agent")
    dialog.get_by_label("Name").fill(own_agent)

    def refused(label, text, cause):
        dialog.get_by_role("textbox", name=label).fill(text)
        submit(dialog, "Register")
        expect(dialog.get_by_role("alert")).to_contain_text(cause)

    refused("URL", agent_urls["rest"], "registered already")
    shared.admin.delete(f"/api/agents/{own_agent}").raise_for_status()
    refused("Other settings", "{", "not JSON")
    refused("Other settings", '{"concurency": 2}', "concurency")
    refused("Other settings", '{"concurrency": 2}', "has left tasks")
    assert_accessible(page)

    dialog.get_by_label("Earlier tasks").select_option("keep")
    submit(dialog, "Register")
    expect(page.get_by_role("heading", level=1)).to_have_text(own_agent)
    assert settings_of(shared, own_agent)["concurrency"] == 2
    assert shared.api("tasks", agent=own_agent)["totalSize"] == 1


def test_an_edit_keeps_secrets_and_cannot_undo_another(page, shared, agents, start_fickle):
    agent, name = start_fickle(), f"agent-{uuid.uuid4().hex[:8]}"
    agent.behave("key the-agents-key")
    shared.register(name, agent.url, headers={"X-Key": "the-agents-key"}, concurrency=3)
    visit(page, shared, f"agents/{name}")

    dialog = open_dialog(page, "Edit")
    expect(dialog.get_by_label("Headers")).to_have_value("X-Key: (secret)")
    shared.register(name, **settings_of(shared, name) | {"queue": 7})
    dialog.get_by_label("Time-out").fill("30m")
    submit(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("Someone else has changed")
    assert "timeout" not in settings_of(shared, name)
    submit(dialog, "Go back")

    dialog = open_dialog(page, "Edit")
    dialog.get_by_label("Time-out").fill("30m")
    dialog.get_by_role("button", name="Add an address").click()
    page.keyboard.insert_text(agents["echo"])
    submit(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text(re.compile("clears.*headers.X-Key"))
    dialog.get_by_role("button", name="Remove this address").last.click()
    submit(dialog, "Save")
    expect(page.locator("#outcome")).to_contain_text("Saved")

    kept = {"timeout": "30m", "concurrency": 3, "queue": 7, "url": agent.url}
    assert kept.items() <= settings_of(shared, name).items()
    # This node has the edit already.
    task = shared.nodes[-1].send("count", agent=name)
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"


def test_replicas_are_compared_and_weights_move_new_conversations(page, shared, start_fickle):
    old, new = start_fickle(), start_fickle()
    shared.register("rollout", [{"url": old.url, "weight": 1}, {"url": new.url, "weight": 0}])
    for text in ["count", "count", "ask"]:
        shared.send(text, agent="rollout")
    visit(page, shared, "agents/rollout")

    dialog = open_dialog(page, "Set weights")
    dialog.get_by_label(old.url).fill("0")
    dialog.get_by_label(new.url).fill("3")
    expect(dialog.locator(".tally")).to_have_text(["0%", "100%"])
    assert_accessible(page)
    submit(dialog, "Save")
    expect(page.locator("#outcome")).to_contain_text("Saved the weights")
    saved = settings_of(shared, "rollout")
    wait_for(lambda: settings_of(shared.nodes[0], "rollout") == saved, "the other node")
    for text in ["count", "fail"]:
        shared.send(text, agent="rollout")

    def cells(agent):
        return page.get_by_role("row", name=agent.url).get_by_role("cell")

    times = [re.compile(r"^[\d.]+ m?s$")] * 3
    expect(cells(old)).to_have_text([f"{old.url}/", "Up", "0", "1", "3", "0", "0", "0", *times])
    of_new = [f"{new.url}/", "Up", "3 (100%)", "0", "2", "1 (50%)", "0", "0", *times]
    expect(cells(new)).to_have_text(of_new)


@on_sqlite
def test_an_agent_from_the_file_says_why_it_cannot_be_changed(page, shared):
    visit(page, shared, "agents/echo")
    expect(page.get_by_role("main")).to_contain_text("edited, paused or removed only there")
    expect(page.locator(".heading").get_by_role("button")).to_have_count(0)
    expect(page.locator(".side")).to_contain_text(["JSON-RPC 1.0 at", "gRPC"])
    expect(page.get_by_label("Skills")).to_contain_text("Plays the script.")


@on_sqlite
@pytest.mark.parametrize("key", [None, "the-key-of-the-billing-team"])
def test_every_command_on_an_agents_page_works(page, install, key):
    with_key = f"""
        [admin]
        token = "{ADMIN_TOKEN}"
        [auth]
        keys = [{{ caller = "billing", key = "{key}" }}]
    """
    gateway = install(with_key if key else "")
    page.goto(f"{gateway.admin_url}/#token={ADMIN_TOKEN}")
    visit(page, gateway, "agents/echo")
    path = f"{TOOLS / 'servers/grpcurl'}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "A2A_TOKEN": key or ""}

    def run(title):
        command = page.get_by_role("group", name=title, exact=True).text_content()
        shell = ["sh", "-c", command]
        return subprocess.check_output(shell, text=True, env=environment, timeout=PATIENCE)

    for title in ["grpcurl", "curl · HTTP+JSON", "curl · JSON-RPC"]:
        output = run(title)
        assert "Hello" in output, title
        assert "TASK_STATE_COMPLETED" in output, title
    assert re.search(r'"state": ?"completed"', run("curl · MCP"))
    assert json.loads(run("curl · chat"))["choices"][0]["message"]["content"] == "Hello"

    shown = page.get_by_role("group", name="An MCP client's settings").text_content()
    server = json.loads(shown.replace("KEY", key or ""))["mcpServers"]["echo"]
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Accept": "application/json, text/event-stream", **server.get("headers", {})}
    listed = gateway.client.post(server["url"], json=request, headers=headers)
    assert '"name":"echo"' in listed.raise_for_status().text


@on_sqlite
def test_many_agents_are_paged_and_searched_and_back_returns(page, install, agents):
    many = {f"agent-{number:05}": agents["away"] for number in range(1200)}
    gateway = install(agents=many)
    visit(page, gateway, "agents")
    expect(page.get_by_text("1,200 agents")).to_be_visible()
    rows = page.get_by_role("article")
    expect(rows).to_have_count(50)

    page.get_by_role("button", name="Next").click()
    page.get_by_role("link", name="agent-00090").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("agent-00090")
    page.go_back()
    expect(page.get_by_role("article", name="agent-00090")).to_be_in_viewport()

    page.get_by_label("Search").fill("01199")
    expect(rows).to_have_text([re.compile("^agent-01199")])
    assert page.url.endswith("?q=01199")


@on_sqlite
def test_a_long_name_covers_nothing(page, shared, agents):
    def assert_apart(first, second):
        a, b = first.bounding_box(), second.bounding_box()
        assert a["x"] + a["width"] <= b["x"] or a["y"] + a["height"] <= b["y"]

    shared.register(LONG_NAME, f"{agents['echo']}/", paused=True)
    visit(page, shared, f"agents?q={LONG_NAME}")
    row = page.get_by_role("article", name=LONG_NAME)
    assert_apart(row.get_by_role("heading"), row.locator(".status"))
    assert_fits_a_phone(page)

    row.get_by_role("link").click()
    expect(page.get_by_label("Skills")).to_be_visible()
    assert_apart(page.get_by_role("heading", level=1), page.locator(".heading .status"))
    assert_apart(page.locator(".heading .status"), page.get_by_role("link", name="Try it"))
    assert_fits_a_phone(page)
    assert_accessible(page)
    for button in ["Resume", "Edit", "Remove"]:
        expect(open_dialog(page, button)).to_be_visible()
        assert_accessible(page)
        page.keyboard.press("Escape")
