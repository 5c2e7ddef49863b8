"""The page Playground."""

import os
import re
import signal
import subprocess
import threading

from playwright.sync_api import expect

from harness.processes import PATIENCE, ROOT, TOOLS
from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, press, visit
from rig.gateway import ADMIN_TOKEN
from rig.installation import on_sqlite
from rig.staged_agent import COMPLETED, artifact

COMMANDS = ["curl · HTTP+JSON", "curl · JSON-RPC", "grpcurl"]


def message_field(page):
    return page.get_by_role("textbox", name="Message")


def say(page, text):
    message_field(page).fill(text)
    page.keyboard.press("Enter")


def answers(page):
    return page.get_by_role("log").locator(".bubble:not(.mine)")


def run_copied(page, title, **variables):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button = page.get_by_role("button", name=f"Copy {title}", exact=True)
    button.click()
    expect(button).to_have_class(re.compile("done"))
    command = page.evaluate("navigator.clipboard.readText()")
    # A terminal would take a pasted control character for a key.
    assert command.replace("\n", "").isprintable()
    path = f"{TOOLS / 'servers/grpcurl'}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | variables | {"PATH": path}
    shell = ["sh", "-c", command]
    return subprocess.check_output(shell, text=True, timeout=PATIENCE, env=environment)


@on_sqlite
def test_the_keyboard_alone_holds_a_conversation_that_outlasts_navigation(page, shared, own_agent):
    visit(page, shared, "playground?agent=echo")
    page.get_by_label("Agent", exact=True).select_option(own_agent)
    page.get_by_role("main").focus()
    page.keyboard.press("/")
    page.keyboard.type("ask\n")
    expect(answers(page)).to_contain_text(["Which city?"])
    page.keyboard.type("Oslo\n")
    expect(answers(page)).to_contain_text(["Which city?", re.compile("Sunny in Oslo.*Completed")])
    page.keyboard.type("half a thought")
    assert_accessible(page)
    assert_fits_a_phone(page)

    press(page, answers(page).last.get_by_role("link", name="Timeline"))
    expect(page.get_by_label("Timeline")).to_contain_text(re.compile("ask.*Which city.*Oslo"))
    for come_back in [page.go_back, page.reload]:
        come_back()
        expect(page.get_by_label("Agent", exact=True)).to_have_value(own_agent)
        expect(answers(page)).to_contain_text(["Which city?", "Sunny in Oslo"])
        expect(message_field(page)).to_have_value("half a thought")

    page.get_by_label("Agent", exact=True).select_option("echo")
    expect(answers(page)).to_have_count(0)
    page.get_by_label("Agent", exact=True).select_option(own_agent)
    expect(answers(page)).to_have_count(2)
    page.get_by_role("button", name="New conversation").click()
    expect(answers(page)).to_have_count(0)


def test_copied_commands_continue_the_task(page, shared, own_agent):
    visit(page, shared, f"playground?agent={own_agent}")
    for number, title in enumerate(COMMANDS):
        say(page, "ask")
        expect(answers(page).nth(number)).to_contain_text("Input required")
        message_field(page).fill("it's $HOME'\x7f \u202e \U000e0041")
        assert "it's $HOME" in run_copied(page, title)
        expect(answers(page).nth(number)).to_contain_text(re.compile("Sunny in it's.*Completed"))
    assert shared.api("tasks", agent=own_agent)["totalSize"] == len(COMMANDS)


@on_sqlite
def test_with_authentication_the_commands_continue_the_clients_own_task(page, install):
    key = "the-key-of-the-billing-team"
    keys = f"[[auth.keys]]\ncaller = 'billing'\nkey = '{key}'"
    gateway = install(f"[admin]\ntoken = '{ADMIN_TOKEN}'\n{keys}")
    page.goto(f"{gateway.admin_url}/#token={ADMIN_TOKEN}")
    visit(page, gateway, "playground?agent=echo")
    say(page, "ask")
    expect(page.get_by_label("Send it as a client")).to_contain_text("set TASK_ID")
    message_field(page).fill("Oslo")
    for title in COMMANDS:
        task = gateway.send("ask", headers={"X-API-Key": key})
        run_copied(page, title, A2A_TOKEN=key, TASK_ID=task["id"])
        assert gateway.api(f"tasks/{task['id']}")["state"] == "TASK_STATE_COMPLETED"

    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    visit(page, gateway, "playground?agent=echo")
    expect(message_field(page)).to_have_value("")
    expect(answers(page)).to_have_count(0)


def test_a_second_message_waits_and_a_cancel_elsewhere_does_no_harm(page, shared, own_agent):
    visit(page, shared, f"playground?agent={own_agent}")
    say(page, f"hold {own_agent}")
    expect(answers(page)).to_contain_text(["before"])
    say(page, "never mind")
    say(page, "ask")
    answers(page).nth(1).get_by_role("button", name="Withdraw").click()
    expect(answers(page)).to_contain_text(["Working", "Waits for its turn"])
    shared.send(f"release {own_agent}")
    expect(answers(page)).to_contain_text(["before after", "Which city?"])

    # The cancel comes after the Playground has chosen the task to continue.
    def cancel_first(route):
        task_id = route.request.post_data_json["message"]["taskId"]
        shared.admin.post(f"/api/tasks/{task_id}:cancel").raise_for_status()
        route.continue_()

    page.route("**/message:send", cancel_first, times=1)
    say(page, "count")
    expect(answers(page)).to_contain_text(["Completed", "Canceled", "one two three"])
    tasks = shared.api("tasks", agent=own_agent)["tasks"]
    assert (len(tasks), len({task["contextId"] for task in tasks})) == (3, 1)


def test_a_message_that_is_written_during_a_restart_runs_once(page, gateway):
    visit(page, gateway, "playground?agent=echo")
    say(page, "ask")
    expect(answers(page)).to_contain_text(["Which city?"])
    gateway.stop(signal.SIGTERM)
    say(page, "Oslo")
    message_field(page).fill("a draft")
    expect(page.locator("#outage")).to_contain_text("does not answer")

    gateway.start()
    page.reload()
    expect(answers(page)).to_contain_text(["Which city?", re.compile("Sunny in Oslo.*Completed")])
    expect(message_field(page)).to_have_value("a draft")
    assert gateway.api("tasks")["totalSize"] == 1


@on_sqlite
def test_a_message_whose_answer_is_lost_is_not_run_again(page, shared, own_agent):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/message:send", lose_the_answer, times=1)
    visit(page, shared, f"playground?agent={own_agent}")
    say(page, "count")
    expect(answers(page)).to_contain_text(["one two three"])
    [task] = shared.api("tasks", agent=own_agent)["tasks"]

    shared.admin.delete(f"/api/tasks/{task['id']}").raise_for_status()
    page.reload()
    say(page, "refuse")
    say(page, "ping")
    expect(answers(page)).to_contain_text(["no longer has this task", "Only sonnets", "pong"])


@on_sqlite
def test_files_are_sent_and_come_back_whole(page, shared, own_agent):
    picture = ROOT / "docs/console.png"
    visit(page, shared, f"playground?agent={own_agent}")
    with page.expect_file_chooser() as choosing:
        press(page, page.get_by_role("button", name="Attach files"))
    choosing.value.set_files([picture, ROOT / "README.md"])
    page.get_by_role("button", name="Remove README.md").click()
    expect(page.get_by_label("Attached files").get_by_role("listitem")).to_have_count(1)
    say(page, "look")

    expect(answers(page).get_by_role("img", name="console.png")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save console.png").click()
    assert download.value.path().read_bytes() == picture.read_bytes()
    expect(answers(page)).not_to_contain_text("README")


@on_sqlite
def test_a_growing_answer_is_followed_only_from_its_end(page, shared, staged):
    is_reading = threading.Event()
    lines = "a line\n" * 60
    script = staged.stage(artifact(lines), is_reading, artifact(lines, artifactId="b"), COMPLETED)
    visit(page, shared, f"playground?agent={staged.name}")
    say(page, script)
    expect(answers(page)).to_contain_text(["a line"])
    expect(answers(page).get_by_text("Working")).to_be_in_viewport()

    log = page.get_by_role("log")
    log.hover()
    page.mouse.wheel(0, -10_000)
    expect(log).to_have_js_property("scrollTop", 0)
    is_reading.set()
    expect(answers(page)).to_contain_text(["Completed"])
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert log.evaluate("log => log.scrollTop") == 0


@on_sqlite
def test_a_message_waits_for_an_agent_that_is_away(page, shared, agents, own_agent):
    shared.register(own_agent, agents["away"])
    visit(page, shared, f"playground?agent={own_agent}")
    expect(page.get_by_text("No card yet")).to_be_visible()
    say(page, "count")
    expect(answers(page)).to_contain_text(["Waiting for the agent"])

    shared.register(own_agent, agents["echo"])
    expect(answers(page)).to_contain_text(["one two three"])
    expect(page.get_by_role("group", name="grpcurl")).to_contain_text(own_agent)


def refuse_sending(page, status, **options):
    """Only a store that is away, or a fault in the gateway, gives such an answer."""
    error = {"error": {"code": status, "message": "the store failed"}}
    page.route("**/message:send", lambda route: route.fulfill(status=status, json=error), **options)


@on_sqlite
def test_a_message_is_retried_for_a_time_and_is_not_called_unsent(page, shared, own_agent):
    page.clock.install()
    visit(page, shared, f"playground?agent={own_agent}")
    refuse_sending(page, 503, times=1)
    say(page, "ping")
    expect(answers(page)).to_contain_text(["pong"])

    refuse_sending(page, 503)
    say(page, "ping")
    expect(page.locator("#outage")).to_contain_text("the store failed")
    page.get_by_role("button", name="New conversation").click()
    page.get_by_role("dialog", name="Drop the unsent").get_by_text("Go back").click()
    page.clock.fast_forward("11:00")
    expect(answers(page)).to_contain_text(["pong", "Outcome unknown"])

    refuse_sending(page, 500)
    say(page, "ping")
    expect(answers(page).nth(2)).to_contain_text(re.compile("store failed.*Outcome unknown"))
    assert shared.api("tasks", agent=own_agent)["totalSize"] == 1


@on_sqlite
def test_a_duplicated_tab_does_not_send_a_waiting_message_again(page, shared, own_agent):
    visit(page, shared, f"playground?agent={own_agent}")
    say(page, f"hold {own_agent}")
    say(page, "count")
    expect(answers(page)).to_contain_text(["before", "Waits for its turn"])
    # Such a tab gets a copy of the storage, as a duplicated one does.
    with page.expect_popup() as opening:
        page.evaluate("void open(location.href)")
    expect(answers(opening.value)).to_contain_text(["before", "This tab was duplicated"])

    shared.send(f"release {own_agent}")
    expect(answers(page)).to_contain_text(["before after", "one two three"])


@on_sqlite
def test_more_running_conversations_than_a_browser_has_connections(page, shared, own_agent):
    tabs = [page] + [page.context.new_page() for _ in range(6)]
    for tab in tabs:
        visit(tab, shared, f"playground?agent={own_agent}")
        say(tab, f"hold {own_agent}")
        expect(answers(tab)).to_contain_text(["before"])
    shared.send(f"release {own_agent}", agent=own_agent)
    for tab in tabs:
        expect(answers(tab)).to_contain_text(["before after"])
