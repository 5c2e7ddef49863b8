"""The Dead letters page."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from harness.processes import wait_for
from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, press, visit
from rig.installation import on_sqlite


class Letters:
    """An agent of one test's own on the shared gateway, and its dead letters."""

    def __init__(self, gateway, agent, page):
        self.gateway, self.agent, self.page = gateway, agent, page
        self.name = f"agent-{uuid.uuid4().hex[:8]}"
        gateway.register(self.name, agent.url)

    def make(self, *texts, **ids):
        """The agent fails these messages, and works from then on."""
        self.agent.behave("fail")
        for text in texts:
            self.gateway.send(text, agent=self.name, ids=ids)
        self.agent.behave("ok")
        self.failed_runs = len(self.agent.runs())

    def stored(self):
        return self.gateway.api("dead-letters", agent=self.name)["deadLetters"]

    def replayed(self):
        return self.agent.runs()[self.failed_runs :]

    def open(self):
        visit(self.page, self.gateway, f"dead-letters?agent={self.name}")


@pytest.fixture
def letters(shared, start_fickle, page):
    return Letters(shared, start_fickle(), page)


def replay_many(page, button):
    page.get_by_role("button", name=button).click()
    page.get_by_role("dialog").get_by_role("button", name="Replay").click()
    return page.get_by_role("dialog", name="Replay", exact=True)


def test_a_double_click_replays_one_letter(page, letters):
    letters.make("first", "second", "third")
    letters.open()
    newest = page.get_by_role("article").first
    newest.get_by_role("button", name="Replay").hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#outcome")).to_contain_text("Replayed")
    expect(page.get_by_text("2 letters")).to_be_visible()

    # The list has held still, so even a click that comes too late for a double-click does nothing.
    for click_count in [2, 1]:
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
    expect(newest).to_contain_text("third")
    page.mouse.move(0, 0)
    expect(page.get_by_role("article")).to_have_count(2)
    page.get_by_role("link", name="Open its task").click()
    expect(page.get_by_role("main")).to_contain_text("Completed")
    assert letters.replayed() == ["third"]


def test_a_refused_replay_is_an_error_and_the_letter_stays(page, letters):
    letters.make("once more")
    letters.agent.behave("refuse")
    visit(page, letters.gateway, "dead-letters")
    page.get_by_role("link", name=f"Agent failed {letters.name}").click()
    expect(page.get_by_role("region", name=f"at {letters.name}")).to_contain_text("once more")
    page.get_by_role("button", name="Replay letter").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("refused.*Only sonnets"))
    expect(page.locator("#outcome .good")).to_have_count(0)
    assert len(letters.stored()) == 1


@on_sqlite
def test_a_replay_that_is_not_accepted_yet_says_so(page, letters):
    letters.make("slowly")
    letters.agent.behave("hesitate")
    letters.open()
    page.get_by_role("button", name="Replay letter").click()
    expect(page.locator("#outcome .warn")).to_contain_text("has not accepted the message yet")
    assert len(letters.stored()) == 1
    letters.agent.behave("ok")
    wait_for(lambda: not letters.stored(), "the letter to go")
    assert letters.replayed() == ["slowly"]


def test_an_emptied_last_page_gives_way_and_all_pages_are_replayed_in_order(page, letters):
    texts = [f"message {number}" for number in range(54)]
    letters.make(*texts[:52], contextId="one")
    letters.open()
    page.get_by_role("button", name="Next").click()
    dialog = replay_many(page, re.compile("Replay these 2$"))
    expect(dialog).to_contain_text("Replayed 2 of 2 dead letters.")
    assert letters.replayed() == texts[:2]

    letters.make(*texts[52:], contextId="one")
    dialog.get_by_role("button", name="Close").click()
    expect(page.get_by_role("article")).to_have_count(50)

    # The oldest letter is on the second page. It must go first, and so holds back all the others.
    letters.agent.behave("refuse")
    expect(replay_many(page, "Replay all 52")).to_contain_text("1 failed; 51 held back")
    assert letters.replayed() == [texts[2]]


def test_a_failed_replay_holds_back_only_its_own_context(page, letters):
    letters.make("refuse", "after the refused one", contextId="one")
    letters.make("elsewhere", contextId="another")
    letters.make("discarded meanwhile")
    letters.open()
    page.get_by_role("button", name="Replay all 4").click()
    question = page.get_by_role("dialog")
    expect(question).to_contain_text("4 messages will be sent again")
    gone = letters.stored()[0]["id"]
    letters.gateway.admin.delete(f"/api/dead-letters/{gone}").raise_for_status()
    question.get_by_role("button", name="Replay").click()

    report = page.get_by_role("dialog", name="Replay", exact=True)
    expect(report).to_contain_text("Replayed 1 of 4 dead letters; 2 failed; 1 held back")
    expect(report.get_by_role("listitem")).to_contain_text(["no such", "sonnets", "An earlier"])
    assert letters.replayed() == ["refuse", "elsewhere"]


@on_sqlite
def test_replaying_many_shows_progress_and_stops_when_it_is_closed(page, letters):
    letters.make("first", "second", "third")
    letters.agent.behave("hesitate")
    letters.open()
    progress = replay_many(page, "Replay all 3")
    expect(progress).to_contain_text("0 of 3 done")
    page.keyboard.press("Escape")
    expect(progress).to_have_count(0)
    letters.agent.behave("ok")
    expect(page.locator("#outcome")).to_contain_text("stopped with 2 left")
    assert letters.replayed() == ["first"]


def test_two_webhook_letters_of_one_task_are_told_apart(page, letters, receiver):
    gateway, receiver.status = letters.gateway, 410
    task = gateway.send("ask", agent=letters.name)
    for name in ["billing", "archive"]:
        webhook = {"id": name, "url": f"{receiver.url}/secret"}
        path = f"/{letters.name}/tasks/{task['id']}/pushNotificationConfigs"
        gateway.client.post(path, json=webhook).raise_for_status()
    gateway.send("Oslo", agent=letters.name, ids={"taskId": task["id"]})
    wait_for(lambda: len(letters.stored()) == 2, "both letters")
    receiver.status = 200

    letters.open()
    billing = page.get_by_role("article").filter(has_text="Webhook billing")
    expect(billing).to_contain_text("410 Gone")
    expect(billing).not_to_contain_text("secret")
    page.get_by_role("button", name="Replay all 2").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 webhooks will resume")
    expect(page.get_by_role("dialog")).not_to_contain_text("sent again")
    page.keyboard.press("Escape")

    billing.get_by_role("button", name="Replay").click()
    expect(page.locator("#outcome")).to_contain_text("webhook billing has resumed")
    assert [letter["webhookId"] for letter in letters.stored()] == ["archive"]
    assert letters.agent.runs() == ["ask", "Oslo"]


@on_sqlite
def test_a_traceback_is_whole_and_the_keyboard_alone_handles_letters(page, letters):
    frames = [f'  File "<b>step_{number}.py</b>", line {number}' for number in range(40)]
    traceback = "\n".join(["Traceback:", *frames, "KeyError: 'city'"])
    letters.make("x" * 500, "plain", traceback)
    letters.open()
    newest = page.get_by_role("article").first
    expect(newest).to_contain_text("KeyError: 'city'")
    press(page, newest.get_by_role("button", name="Show all"))
    expect(newest).to_contain_text(traceback)
    assert_accessible(page)
    assert_fits_a_phone(page)

    press(page, newest.get_by_role("button", name="Discard"))
    assert_accessible(page)
    press(page, page.get_by_role("dialog").get_by_role("button", name="Discard"))
    expect(page.locator("#outcome")).to_contain_text("Discarded.")

    letters.agent.behave("refuse")
    press(page, page.get_by_role("button", name="Replay all 2"))
    press(page, page.get_by_role("dialog").get_by_role("button", name="Replay"))
    expect(page.get_by_role("dialog")).to_contain_text("Replayed 0 of 2 dead letters; 2 failed.")
    assert_accessible(page)


@on_sqlite
def test_nothing_is_replayed_while_the_order_is_unknown(page, letters):
    letters.make("first", "second", contextId="one")
    oldest = letters.stored()[-1]["id"]
    error = {"error": {"code": 503, "message": "the store is away"}}
    page.route(f"**/dead-letters/{oldest}", lambda route: route.fulfill(status=503, json=error))
    letters.open()
    expect(replay_many(page, "Replay all 2")).to_contain_text("stopped with 2 left. the store")
    assert letters.replayed() == []


@on_sqlite
def test_a_letter_that_only_its_caller_can_send_again_is_not_offered(page, letters):
    # Such a letter needs a task that ends while its agent turns a follow-up away.
    def as_not_taken(route):
        route.fulfill(body=route.fetch().text().replace("agent_failed", "not_taken"))

    letters.make("first", "second")
    page.route(re.compile("/api/dead-letters"), as_not_taken)
    letters.open()
    expect(page.get_by_role("article")).to_contain_text(["Not taken"] * 2)
    assert page.get_by_role("button", name="Replay").count() == 0
    page.unroute_all(behavior="ignoreErrors")
