"""The console in Chromium. Set SCREENSHOTS to a folder to keep each test's last view."""

import base64
import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from harness.gateway import BINARY
from harness.processes import PATIENCE, Process, free_port
from rig.gateway import ADMIN_TOKEN, Gateway

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>bold</b>"
ONE_PIXEL_GIF = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs="


@pytest.fixture
def page(browser, request):
    """Fails its test on a script's error, an alert, a breach of the policy or a foreign request."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(PATIENCE * 1000)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    own = re.compile(r"http://127\.0\.0\.1:\d+/($|#|api/|console/)|data:|blob:")
    page.on("request", lambda sent: own.match(sent.url) or faults.append(sent.url))
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{request.node.name}.png")
    page.close()
    assert faults == []


def visit(page, gateway, place=""):
    page.goto(f"{gateway.admin_url}/#/{place}")


def say(page, text):
    expect(page.get_by_role("button", name="Send", exact=True)).to_be_enabled()
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def test_the_playground_streams_and_the_timeline_follows(page, gateway):
    visit(page, gateway, "playground?agent=echo")
    say(page, "hold console")
    expect(page.get_by_role("log")).to_contain_text("before")

    page.get_by_role("link", name="Timeline").click()
    events = page.get_by_role("log", name="Events")
    expect(events).to_contain_text("before")
    expect(events).not_to_contain_text("Completed")
    gateway.send("release console")
    expect(events).to_contain_text(re.compile("hold console.*Working.*before after.*Completed"))
    task = gateway.api("tasks", caller="(console)")["tasks"][0]
    expect(page.get_by_label("Details")).to_contain_text(task["atAgent"]["taskId"])

    page.go_back()
    expect(page.get_by_role("log")).to_contain_text(re.compile("before after.*Completed"))


def test_the_playground_answers_a_question_and_its_curl_works(page, gateway):
    visit(page, gateway, "playground?agent=echo")
    say(page, "ask")
    expect(page.get_by_role("log")).to_contain_text("Which city?")
    say(page, "Oslo")
    expect(page.get_by_role("log")).to_contain_text("Sunny in Oslo")

    page.get_by_label("Message").fill("it's $HOME")
    expect(page.get_by_label("grpcurl", exact=True)).to_contain_text('"tenant":"echo"')
    for binding in ["HTTP+JSON", "JSON-RPC"]:
        command = page.get_by_label(f"curl · {binding}", exact=True).text_content()
        output = subprocess.check_output(["sh", "-c", command], text=True, timeout=PATIENCE)
        assert "it's $HOME" in output
        assert "TASK_STATE_COMPLETED" in output


def test_markup_in_an_artifact_is_shown_as_text(page, gateway):
    page_of_markup = base64.b64encode(MARKUP.encode()).decode()
    task = gateway.send(
        MARKUP,
        {"data": {MARKUP: MARKUP}},
        {"raw": page_of_markup, "mediaType": "image/svg+xml", "filename": MARKUP},
        {"url": "javascript:alert(3)", "mediaType": "image/png"},
        {"raw": ONE_PIXEL_GIF, "mediaType": "image/gif", "filename": "dot.gif"},
        {"data": {"id": 2**63 - 1}},
    )
    visit(page, gateway, f"tasks/{task['id']}")
    artifact = page.locator(".artifact")
    expect(artifact.locator(".text")).to_have_text(MARKUP)
    expect(artifact.locator(".code").first).to_contain_text(f'"{MARKUP}": "{MARKUP}"')
    expect(artifact).to_contain_text("javascript:alert(3)")
    expect(artifact.locator("script, b, a, svg, iframe")).to_have_count(0)
    expect(artifact.locator("img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".quote").first).to_contain_text(str(2**63 - 1))
    with page.expect_download() as saved:
        artifact.get_by_role("button", name="Save").first.click()
    assert saved.value.path().read_text() == MARKUP


def test_the_playground_learns_of_an_agent_that_comes_late(page, agents, tmp_path):
    port = free_port()
    with Gateway(tmp_path, {"echo": agents["echo"], "late": f"http://127.0.0.1:{port}"}) as gateway:
        visit(page, gateway, "playground?agent=echo")
        expect(page.get_by_label("grpcurl", exact=True)).to_contain_text("echo")
        page.get_by_label("Agent", exact=True).select_option("late")
        expect(page.get_by_text("No card yet")).to_be_visible()
        ports = [f"--listen=127.0.0.1:{port}", "--admin-listen=127.0.0.1:0"]
        with Process([BINARY, "serve", "--store=memory", *ports]):
            expect(page.get_by_label("grpcurl", exact=True)).to_contain_text("late")


def test_the_overview_is_full_when_it_opens_and_agents_show_their_health(page, gateway):
    for text in ["count", "count", "count", "fail"]:
        gateway.send(text)
    visit(page, gateway)
    expect(page.locator(".tiles")).to_contain_text("25%1 of 4 turns")
    expect(page.get_by_label("Turns", exact=True).locator(".bars.bad")).to_be_visible()

    page.get_by_role("link", name="Agents").click()
    expect(page.get_by_label("away")).to_contain_text(re.compile("Down.*refused"))
    sides = page.get_by_label("echo").locator(".side")
    expect(sides).to_contain_text(["JSON-RPC 1.0 at", "gRPC"])
    expect(page.get_by_label("Skills")).to_contain_text("Plays the script.")
    page.get_by_label("away").get_by_role("link", name="Try it").click()
    expect(page.get_by_label("Agent", exact=True)).to_have_value("away")
    say(page, "anyone there?")
    expect(page.get_by_role("log")).to_contain_text("no connection")


def test_the_keyboard_alone_signs_in_finds_a_task_and_cancels_it(page, agents, tmp_path):
    def enter(text):
        page.keyboard.type(text)
        page.keyboard.press("Enter")

    def press(role, name):
        target = page.get_by_role(role, name=name)
        expect(target).to_be_visible()
        for _ in range(30):
            if target.and_(page.locator(":focus")).count():
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {name}")

    with Gateway(tmp_path, agents, f'[admin]\ntoken = "{ADMIN_TOKEN}"') as gateway:
        waiting, _ = gateway.send("ask"), gateway.send("count")
        visit(page, gateway)
        expect(page.get_by_label("Admin token")).to_be_focused()
        enter("wrong")
        expect(page.get_by_role("dialog")).to_contain_text("That token was refused.")
        enter(ADMIN_TOKEN)
        expect(page.get_by_label("Latest tasks")).to_contain_text("Input required")

        page.keyboard.press("3")
        expect(page.get_by_label("Results")).to_contain_text("2 tasks")
        page.keyboard.press("/")
        enter(waiting["contextId"])
        expect(page.get_by_label("Results")).to_contain_text("1 task")
        press("link", waiting["id"][-12:])
        press("button", "Cancel task")
        press("button", "Cancel the task")
        expect(page.get_by_role("log")).to_contain_text("Canceled")
