"""The page Overview."""

import re
import threading

import pytest
from playwright.sync_api import expect

from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, tab_to, visit
from rig.gateway import ADMIN_TOKEN, message
from rig.installation import on_sqlite
from rig.staged_agent import COMPLETED, StagedAgent

LONG_NAME = "an-agent-with-a-name-that-goes-on-" + "and-on-" * 4 + "x"


def tile(page, name):
    return page.get_by_role("group", name=name, exact=True)


def test_the_figures_cover_all_nodes_and_a_reason_is_whole(page, install, agents):
    gateway = install(agents={"echo": agents["echo"], LONG_NAME: agents["away"]})
    for text in ["count", "count", "count", "fail"]:
        gateway.send(text)
    visit(page, gateway)
    expect(tile(page, "Failed or rejected")).to_contain_text("25%1 of 4 turns")
    expect(page.get_by_label("Turns", exact=True).locator(".bars.bad")).to_be_visible()
    expect(page.get_by_label("Latest tasks").get_by_role("row")).to_have_count(5)
    expect(page.get_by_role("region", name="Dead letters")).to_contain_text("Agent failed")

    health = page.get_by_role("region", name="Agents")
    expect(health).to_contain_text("1 of 2 agents down or degraded.")
    expect(health.locator(".entry").first).to_contain_text(re.compile("Down.*refused"))
    reason = health.locator(".reason")
    expect(reason).to_have_text(gateway.api(f"agents/{LONG_NAME}")["problem"])
    assert reason.evaluate("reason => reason.scrollWidth <= reason.clientWidth")

    tab_to(page, page.get_by_role("group", name="Turns. The arrow keys"))
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_label("Turns", exact=True)).to_contain_text(re.compile(r"Ended\d"))
    assert_accessible(page)
    assert_fits_a_phone(page)


@on_sqlite
def test_the_median_is_the_time_that_the_turn_took(page, install):
    with StagedAgent() as agent:
        gateway = install(agents={"echo": agent.url})
        finished = threading.Event()
        threading.Timer(1.1, finished.set).start()
        task = gateway.send(agent.stage(finished, COMPLETED))
    [measured] = gateway.api(f"tasks/{task['id']}/tree")["tasks"]

    visit(page, gateway)
    median = tile(page, "Median turn").locator("strong")
    expect(median).to_contain_text("s")
    number, unit = median.inner_text().split()
    milliseconds = float(number) * {"ms": 1, "s": 1000}[unit]
    assert milliseconds == pytest.approx(measured["durationMs"], rel=0.05)


@on_sqlite
def test_an_unhealthy_agent_is_shown_however_many_come_before_it(page, install, agents):
    served = {f"agent-{number:03}": agents["echo"] for number in range(110)}
    gateway = install(agents=served | {"zulu": agents["away"]})
    assert gateway.client.post("/zulu/message:send", json={"message": message("hello")}).is_error

    visit(page, gateway)
    health = page.get_by_role("region", name="Agents")
    expect(health.locator(".entry").first).to_contain_text(re.compile("zulu.*Down"))
    expect(health.locator(".entry")).to_have_count(8)
    expect(health).to_contain_text("of 111 agents down or degraded. The first 100 are probed")


@on_sqlite
def test_an_operator_of_some_agents_gets_the_figures_of_those(page, install, agents):
    team = "{ name = 'team', role = 'viewer', agents = ['ours'], token = 'token-of-team' }"
    settings = f"[admin]\ntoken = '{ADMIN_TOKEN}'\nusers = [{team}]"
    gateway = install(settings, {"ours": agents["echo"], "theirs": agents["echo"]})
    for agent in ["ours", "theirs", "theirs"]:
        gateway.send("fail", agent=agent)

    page.goto(f"{gateway.admin_url}/#token=token-of-team")
    expect(tile(page, "Failed").locator("strong")).to_have_text("1")
    expect(page.get_by_role("region", name="Agents")).to_contain_text("ours")
    expect(page.get_by_role("main")).not_to_contain_text("theirs")
    expect(page.locator("#outage")).to_be_hidden()
    assert_accessible(page)

    tile(page, "Failed").get_by_role("link").click()
    expect(page.get_by_label("Results").get_by_role("status")).to_have_text("1 task")
    expect(page.get_by_role("columnheader", name="Message")).to_have_count(0)
    page.get_by_label("Results").get_by_role("link").click()
    expect(page.get_by_label("Result")).to_contain_text("Not for your role")
    expect(page.get_by_label("Details")).to_contain_text("ours")
    expect(page.locator(".heading").get_by_role("button", name="Erase")).to_have_count(0)
