"""The search for tasks."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, press, visit
from rig.gateway import ADMIN_TOKEN, message
from rig.installation import on_sqlite

MARKUP = "<img src=x onerror=alert(1)>"


def rows(page):
    return page.get_by_label("Results").locator("tbody tr")


def search(page, text, field="Id, caller or agent"):
    page.get_by_label(field).fill(text)
    page.keyboard.press("Enter")


def test_every_exchange_is_listed_and_found_by_any_id(page, shared, own_agent):
    for text in ["refuse", "ping"]:
        shared.client.post(f"/{own_agent}/message:send", json={"message": message(text)})
    shared.send("fail", agent=own_agent)
    long_text = MARKUP + "x" * 5000
    task = shared.send(long_text, agent=own_agent, ids={"messageId": f"Order-{own_agent}-77"})

    visit(page, shared, f"tasks?agent={own_agent}")
    expected = [f"Completed.*{re.escape(MARKUP)}", "Failed.*fail", "Replied.*ping", "Error.*refuse"]
    expect(rows(page)).to_have_text([re.compile(row) for row in expected])
    assert_accessible(page)
    assert_fits_a_phone(page)

    at_agent = shared.api(f"tasks/{task['id']}")["atAgent"]
    short_id = rows(page).first.get_by_role("link").inner_text()
    page.get_by_role("combobox", name="Agent").select_option("")
    ids = [short_id, task["id"], task["contextId"], at_agent["taskId"][9:], f"order-{own_agent}"]
    for known in ids:
        search(page, known)
        expect(page.get_by_label("Results").get_by_role("status")).to_have_text("1 task")
        expect(rows(page)).to_contain_text([short_id])

    visit(page, shared, f"tasks?state=failed&q={own_agent}")
    expect(page.get_by_label("State")).to_have_value("failed")
    expect(rows(page).first).to_contain_text("fail")
    expect(rows(page).filter(has_text="Completed")).to_have_count(0)


def test_a_task_is_found_by_roughly_who_and_when(page, install):
    keys = [
        f"{{ caller = '{name}', key = 'the-key-of-{name}' }}" for name in ["billing", "support"]
    ]
    gateway = install(f"[admin]\ntoken = '{ADMIN_TOKEN}'\n[auth]\nkeys = [{', '.join(keys)}]")
    for name in ["billing", "support"]:
        gateway.send("count", headers={"X-API-Key": f"the-key-of-{name}"})
    page.goto(f"{gateway.admin_url}/#token={ADMIN_TOKEN}")
    page.get_by_role("link", name="See all tasks").click()

    search(page, "BILL", "Exact caller")
    page.get_by_role("link", name="as a part of a name").click()
    expect(rows(page)).to_have_text([re.compile("billing")])
    page.get_by_label("Started").select_option(label="Last 15 minutes")
    expect(page).to_have_url(re.compile("q=BILL&last=15m"))
    expect(rows(page)).to_have_count(1)

    def minutes_from_now(minutes):
        return (datetime.now(UTC) + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M")

    page.get_by_label("Started").select_option("between")
    page.get_by_label("From", exact=True).fill(minutes_from_now(-60))
    page.get_by_label("To", exact=True).fill(minutes_from_now(-30))
    expect(page.get_by_text("No tasks found")).to_be_visible()
    page.get_by_label("To", exact=True).fill(minutes_from_now(30))
    expect(rows(page)).to_have_count(1)
    page.reload()
    expect(page.get_by_label("From", exact=True)).to_be_visible()
    expect(rows(page)).to_have_count(1)


def test_the_list_holds_still_and_back_returns_to_the_same_place(page, shared, agents, own_agent):
    shared.register(own_agent, agents["echo"], paused=True)
    sent = [shared.send("count", agent=own_agent, returnImmediately=True) for _ in range(60)]
    visit(page, shared, f"tasks?agent={own_agent}")
    results = page.get_by_label("Results")
    expect(results.get_by_role("status")).to_have_text("50 of 60 tasks")
    page.get_by_role("button", name="Show more").click()
    expect(rows(page)).to_have_count(60)
    order = results.get_by_role("link").all_inner_texts()

    oldest = page.get_by_role("link", name=sent[0]["id"][-12:])
    oldest.hover()
    place = oldest.bounding_box()
    oldest.click()
    expect(page.get_by_label("Details")).to_contain_text(own_agent)
    shared.send("count", agent=own_agent, returnImmediately=True)
    shared.admin.post(f"/api/tasks/{sent[0]['id']}:cancel").raise_for_status()
    shared.admin.delete(f"/api/tasks/{sent[1]['id']}").raise_for_status()
    page.go_back()

    expect(rows(page).nth(58)).to_contain_text("Erased")
    expect(rows(page).last).to_contain_text("Canceled")
    expect(page.get_by_role("button", name="1 new")).to_be_attached()
    expect(oldest).to_be_focused()
    assert oldest.bounding_box() == place
    assert results.get_by_role("link").all_inner_texts() == order

    page.get_by_role("button", name="1 new").click()
    expect(results.get_by_role("status")).to_have_text("50 of 60 tasks")
    expect(rows(page).first).to_contain_text("Canceled")


@on_sqlite
def test_a_long_search_shows_how_far_it_is_and_can_be_stopped(page, shared, own_agent):
    task = shared.send("count", agent=own_agent)
    # Only a store with very many tasks answers with empty pages, so these are made up.
    empty_page = {
        "tasks": [],
        "totalSize": None,
        "nextPageToken": "further",
        "searchedBackTo": "2026-01-31T09:12:44Z",
    }
    reached_the_task = False

    def answer(route):
        found = {"tasks": [shared.api(f"tasks/{task['id']}")], "nextPageToken": ""}
        route.fulfill(json=empty_page | (found if reached_the_task else {}))

    page.route(re.compile(r"/api/tasks\?"), answer)
    visit(page, shared, "tasks?q=needle")
    progress = page.get_by_label("Results").get_by_role("status")
    expect(progress).to_have_text("Searching… 0 tasks so far, back to 31 Jan 2026, 09:12:44")
    page.get_by_role("button", name="Stop").click()
    expect(progress).to_have_text("0 tasks so far, back to 31 Jan 2026, 09:12:44")
    expect(page.get_by_text("No tasks found")).to_have_count(0)

    reached_the_task = True
    page.get_by_role("button", name="Show more").click()
    expect(progress).to_have_text("1 task")


@on_sqlite
def test_the_keyboard_alone_finds_a_task_and_cancels_it(page, shared, own_agent):
    waiting = shared.send("ask", agent=own_agent)
    visit(page, shared)
    expect(page.get_by_label("Latest tasks")).to_be_visible()
    page.keyboard.press("3")
    expect(page.get_by_role("search")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(waiting["contextId"][-12:])
    page.keyboard.press("Enter")
    expect(page.get_by_label("Results").get_by_role("status")).to_have_text("1 task")
    press(page, page.get_by_role("link", name=waiting["id"][-12:]))
    press(page, page.get_by_role("button", name="Cancel task"))
    press(page, page.get_by_role("button", name="Cancel the task"))
    expect(page.get_by_label("Timeline")).to_contain_text("Canceled")
