"""The page of one task."""

import base64
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from harness.processes import ROOT
from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, press, visit, without_freezing
from rig.gateway import message
from rig.installation import on_sqlite
from rig.staged_agent import COMPLETED, StagedAgent, artifact, status

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>bold</b>"
PICTURE = (ROOT / "docs/console.png").read_bytes()


def file_part(content, filename, media_type):
    raw = base64.b64encode(content).decode()
    return {"raw": raw, "filename": filename, "mediaType": media_type}


def open_task(page, gateway, task):
    visit(page, gateway, f"tasks/{task['id']}")
    return page.get_by_role("region", name="Result"), page.get_by_role("region", name="Timeline")


def saved_by(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def test_the_result_is_what_a_client_gets(page, shared, staged):
    third = len(PICTURE) // 3 + 1
    chunks = [PICTURE[start : start + third] for start in range(0, len(PICTURE), third)]
    data = {"b": 1, "10": 2**63 - 1, "2": {"data": 'a "quoted" }, é'}}
    script = staged.stage(
        artifact("First draft"),
        artifact("Second draft"),
        artifact("Total: 12", "34 items left", metadata={"model": "m-7"}),
        *[
            artifact(file_part(chunk, "plot.png", "image/png"), artifactId="plot", append=index > 0)
            for index, chunk in enumerate(chunks)
        ],
        artifact({"data": data, "filename": "sums.json"}, artifactId="sums"),
        {"artifactUpdated": {"lost": "words"}},
        COMPLETED,
    )
    sent = message(script) | {"metadata": {"desk": "north"}}
    request = {"message": sent, "metadata": {"ticket": "T-1"}}
    task = shared.client.post(f"/{staged.name}/message:send", json=request).json()["task"]
    result, timeline = open_task(page, shared, task)

    answer, plot, sums = (result.locator(".artifact").nth(index) for index in range(3))
    expect(answer.locator(".text")).to_have_text(["Total: 12", "34 items left"])
    expect(answer).to_contain_text('"model": "m-7"')
    expect(plot.get_by_role("img")).to_be_visible()
    assert saved_by(page, plot.get_by_role("button", name="Save")) == PICTURE
    assert saved_by(page, answer.get_by_role("button", name="Save").first) == b"Total: 12"
    assert sums.locator(".code").inner_text() == json.dumps(data, indent=2, ensure_ascii=False)
    assert json.loads(saved_by(page, sums.get_by_role("button", name="Save"))) == data

    versions = timeline.get_by_role("listitem").filter(has_text="Artifact answer")
    expect(versions.locator("> header")).to_have_text(
        ["Artifact answerReplaced", "Artifact answerReplaced", "Artifact answer"]
    )
    versions.first.get_by_text("1 part").click()
    expect(versions.first).to_contain_text("First draft")
    expect(timeline).to_contain_text("1 part, in 3 chunks")
    for known in [sent["messageId"], '"desk": "north"', '"ticket": "T-1"']:
        expect(timeline).to_contain_text(known)
    expect(page.get_by_label("Skipped or refused")).to_contain_text(re.compile("unknown.*words"))
    at_agent = shared.api(f"tasks/{task['id']}")["atAgent"]
    for known in [task["contextId"], sent["messageId"], *map(at_agent.get, ["taskId", "endpoint"])]:
        expect(page.get_by_label("Details")).to_contain_text(known)
    assert_accessible(page)
    assert_fits_a_phone(page)


@on_sqlite
def test_parts_without_a_name_are_told_apart_as_chunks_and_as_pictures(page, shared, staged):
    contents = [PICTURE[:1000], PICTURE[1000:2000], PICTURE[2000:], PICTURE]
    parts = [file_part(content, "", "image/png") for content in contents]
    updates = [artifact(part, append=index > 0) for index, part in enumerate(parts)]
    task = shared.send(staged.stage(*updates, COMPLETED), agent=staged.name)
    result, _ = open_task(page, shared, task)
    expect(result.get_by_role("img")).to_have_count(2)
    saves = result.get_by_role("button", name="Save file").all()
    assert [saved_by(page, save) == PICTURE for save in saves] == [True, True]


@on_sqlite
def test_markdown_is_formatted_and_stays_inert(page, shared, own_agent):
    source = "\n\n".join(
        [
            "# Report",
            "It is **done**, see [your bank](https://b\u0430nk.example/login).",
            "| item | sum |\n|---|---|\n| ink | 12 |",
            "[run](javascript:alert(3)) [pose](https://bank.example@other.example/)",
            f"[sign in]({shared.admin_url}/#token=theirs) <mailto:desk@example.com>",
            "![pixel](https://tracker.example/pixel.png)",
            MARKUP,
            ">" * 3000 + " deep",
        ]
    )
    result, _ = open_task(page, shared, shared.send(source, agent=own_agent))
    formatted = result.locator(".markdown")
    expect(formatted.locator("strong")).to_have_text("done")
    expect(formatted.get_by_role("cell")).to_have_text(["ink", "12"])
    expect(formatted.get_by_role("link")).to_have_text(
        ["your bank (https://xn--bnk-6cd.example/login)", "mailto:desk@example.com"]
    )
    for inert in ["not linked: javascript:", "image not loaded: https://tracker", MARKUP, "deep"]:
        expect(formatted).to_contain_text(inert)
    expect(formatted.locator("img, script, b")).to_have_count(0)
    assert_accessible(page)
    assert_fits_a_phone(page)

    press(page, result.get_by_role("button", name="Source"))
    assert result.locator(".text").text_content() == source


@on_sqlite
def test_markup_in_any_other_part_is_text(page, shared, own_agent):
    parts = [
        {"text": MARKUP, "mediaType": "text/html", "metadata": {MARKUP: MARKUP}},
        {"data": {MARKUP: MARKUP}},
        file_part(MARKUP.encode(), MARKUP, "image/svg+xml"),
        file_part(b"no picture", "x" * 200, "image/png"),
        {"url": "javascript:alert(3)", "mediaType": "image/png"},
        {"url": "gateway:../../keys/1", "mediaType": "image/png"},
    ]
    result, _ = open_task(page, shared, shared.send(*parts, agent=own_agent))
    shown = result.locator(".artifact .part")
    expect(shown.first.locator(".text")).to_have_text(MARKUP)
    expect(shown.nth(1)).to_contain_text(f'"{MARKUP}": "{MARKUP}"')
    assert saved_by(page, shown.nth(2).get_by_role("button", name="Save")) == MARKUP.encode()
    expect(shown.nth(3)).to_contain_text("It cannot be shown as a picture.")
    expect(shown.nth(4)).to_contain_text("javascript:alert(3)")
    expect(shown.nth(5)).to_contain_text("a URL, which is not fetched")
    expect(page.locator(".part").locator("script, b, a, svg, img, iframe")).to_have_count(0)
    assert_fits_a_phone(page)


@on_sqlite
def test_huge_content_and_thousands_of_events_do_not_freeze_the_page(page, shared, staged):
    huge_text = "*a* " * 250_000 + "x" * 1_000_000
    blank_lines = "\n" * 50_000
    script = staged.stage(
        artifact(huge_text, {"data": list(range(200_000))}, blank_lines, *["a part"] * 4999),
        *[status("working", f"step {number}") for number in range(2100)],
        *[artifact(f"version {number}", artifactId="often") for number in range(3000)],
        COMPLETED,
    )
    task = shared.send(script, agent=staged.name)
    visit(page, shared, "tasks/none")
    with without_freezing(page):
        result, timeline = open_task(page, shared, task)
        expect(timeline).to_contain_text("Completed")
        expect(result).to_contain_text("1,994,000 more characters")
        result.get_by_role("button", name="Show more", exact=True).first.click()
        expect(result).to_contain_text("1,944,000 more characters")
        result.get_by_role("button", name="Show all").click()
    expect(result).to_contain_text("version 2999")
    expect(result).to_contain_text("Show more parts (4,982 left)")
    expect(timeline).to_contain_text(re.compile("2,100 progress reports.*step 2099"))
    expect(timeline).to_contain_text(re.compile(r"Show more entries \(2,9\d\d left\)"))
    assert saved_by(page, result.get_by_role("button", name="Save").first) == huge_text.encode()
    assert_fits_a_phone(page)


def test_an_unanswered_cancel_is_shown_and_the_task_can_be_failed_and_erased(page, shared, staged):
    script = staged.stage(artifact("so far"), staged.stopping)
    task = shared.send(script, agent=staged.name, returnImmediately=True)
    result, _ = open_task(page, shared, task)
    expect(result).to_contain_text("so far")

    def confirm(button, verb):
        page.get_by_role("button", name=button, exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name=verb).click()

    confirm("Cancel task", "Cancel the task")
    expect(page.get_by_text("the agent has not answered it yet")).to_be_visible()
    confirm("Fail task", "Fail the task")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Failed")
    expect(page.get_by_text("the agent has not answered it yet")).to_have_count(0)
    expect(page.get_by_role("button", name="Cancel task")).to_have_count(0)
    confirm("Erase", "Erase the task")
    expect(page.get_by_role("main")).to_contain_text("No such task")
    assert shared.admin.get(f"/api/tasks/{task['id']}").status_code == 404


def test_a_task_says_what_it_waits_for_and_goes_on_by_itself(page, shared, staged, receiver):
    signed_in = threading.Event()
    script = staged.stage(status("auth-required", "Sign in first."), signed_in, COMPLETED)
    webhook = {"url": f"{receiver.url}/secret"}
    task = shared.send(script, agent=staged.name, taskPushNotificationConfig=webhook)
    result, _ = open_task(page, shared, task)
    expect(result).to_contain_text("Sign in first.")
    expect(page.get_by_text("Waiting for its caller to authenticate.")).to_be_visible()
    expect(page).to_have_title(re.compile(f"^Auth required · {staged.name} · …{task['id'][-12:]}"))

    signed_in.set()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Completed")
    expect(page.get_by_text("Waiting for")).to_have_count(0)
    expect(page.get_by_label("Webhooks")).to_contain_text(receiver.url)
    expect(page.get_by_label("Webhooks")).not_to_contain_text("secret")


@on_sqlite
def test_a_bare_reply_and_a_refusal_have_a_result(page, shared, own_agent):
    for text, expected in [("ping", "pong"), ("refuse", "Only sonnets, please.")]:
        shared.client.post(f"/{own_agent}/message:send", json={"message": message(text)})
        result, _ = open_task(page, shared, shared.api("tasks", agent=own_agent)["tasks"][0])
        expect(result.locator(".answer")).to_contain_text(expected)
    expect(page.get_by_label("Skipped or refused")).to_contain_text("Only sonnets, please.")


def open_parent(gateway, staged, headers=None):
    """Gives a task that stays open, and the headers that make another its child."""
    script = staged.stage(status("input-required", "Shall I go on?"))
    task = gateway.send(script, agent=staged.name, headers=headers)
    return task, {"A2A-Parent-Task": staged.links[-1]}


def test_the_waterfall_shows_the_whole_tree_from_any_task(page, shared, staged):
    root, below_root = open_parent(shared, staged)
    _, below_child = open_parent(shared, staged, below_root)
    grandchild = shared.send("count", headers=below_child)
    shared.send("fail", headers=below_root)

    open_task(page, shared, grandchild)
    rows = page.get_by_label("Delegation").locator(".waterfall-row")
    expect(rows).to_contain_text(["Input required", "Input required", "Completed", "Failed"])
    expect(rows.nth(2)).to_have_attribute("aria-current", "true")
    starts = [row.locator("rect").bounding_box()["x"] for row in rows.all()]
    assert starts == sorted(starts)
    assert starts[0] < starts[-1]
    assert_accessible(page)
    assert_fits_a_phone(page)

    press(page, rows.first)
    expect(page).to_have_url(re.compile(root["id"]))
    expect(rows.first).to_have_attribute("aria-current", "true")


@on_sqlite
def test_a_tree_of_a_thousand_tasks_does_not_freeze_the_page(page, install, agents):
    with StagedAgent() as staged:
        gateway = install(agents={staged.name: staged.url})
        root, below_root = open_parent(gateway, staged)
    gateway.register("paused", agents["echo"], paused=True)
    queued = {"agent": "paused", "headers": below_root, "returnImmediately": True}
    with ThreadPoolExecutor(8) as senders:
        sent = senders.map(lambda _: gateway.send("count", **queued), range(999))
    below = sorted(sent, key=lambda task: task["id"])

    visit(page, gateway, "tasks/none")
    tree = page.get_by_label("Delegation")
    with without_freezing(page):
        open_task(page, gateway, below[700])
        expect(tree).to_contain_text("1,000 tasks")
        expect(tree.locator("[aria-current]")).to_contain_text(below[700]["id"][-12:])
        tree.get_by_role("button", name="Show earlier tasks").click()
        expect(tree.locator(".waterfall-row")).to_have_count(295)
    tree.get_by_role("link", name="Open the root").click()
    expect(page).to_have_url(re.compile(root["id"]))


@on_sqlite
def test_the_context_link_finds_all_its_tasks_and_no_others(page, shared, own_agent):
    # A search for this id as any id would find only the task that has it.
    context = {"contextId": shared.send("count", agent=own_agent)["id"]}
    tasks = [shared.send("count", agent=own_agent, ids=context) for _ in range(2)]
    open_task(page, shared, tasks[0])
    page.get_by_label("Details").get_by_role("link", name=context["contextId"]).click()
    links = page.get_by_label("Results").get_by_role("link")
    expect(links).to_have_text([f"…{task['id'][-12:]}" for task in reversed(tasks)])


@on_sqlite
def test_a_text_that_is_too_large_to_format_says_so(page, shared, staged):
    task = shared.send(staged.stage(artifact("*" + "€" * 100_000), COMPLETED), agent=staged.name)
    result, _ = open_task(page, shared, task)
    for button in ["Show more", "Show all"]:
        result.get_by_role("button", name=button).click()
    expect(result.locator(".answer")).to_contain_text("too large to be formatted")
