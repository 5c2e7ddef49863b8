"""The Usage page."""

import csv
import re
import sqlite3
import subprocess
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from harness.postgres import PROGRAMS
from harness.processes import wait_for
from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, press, tab_to, visit
from rig.gateway import ADMIN_TOKEN

SETTINGS = f"""
    [admin]
    token = "{ADMIN_TOKEN}"
    [auth]
    keys = [
        {{ caller = "billing", groups = ["finance"], key = "the-key-of-billing-0000" }},
        {{ caller = "audit", groups = ["finance"], key = "the-key-of-audit-0000" }},
        {{ caller = "=cmd", key = "the-key-of-=cmd-0000" }},
    ]
    [[quotas]]
    for = "group:finance"
    messages_per_month = 1000
    [[quotas]]
    for = "*"
    each = true
    messages_per_day = 3
"""
MESSAGES = {"billing": ["count", "count", "fail"], "audit": ["count", "ask"], "=cmd": ["count"]}

# It has sent 5. The other node may have reserved as many again, which is 0.5% of the quota.
USED_BY_FINANCE = re.compile(r"(?<!\d)([5-9]|10) of 1,000 this month")


def day(days_ago):
    return (datetime.now(UTC).date() - timedelta(days=days_ago)).isoformat()


def lines(page):
    return page.get_by_role("region", name="Totals").locator("tbody tr")


def names(page):
    return lines(page).locator("td:first-child")


def exported(page, button):
    with page.expect_download() as saved:
        press(page, page.get_by_role("button", name=button, exact=True))
    with saved.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def store_usage(gateway, callers, days_ago):
    """As if `caller-N` had sent N messages on that day, since no test can wait for days."""
    number = (datetime.now(UTC) - datetime.fromtimestamp(0, UTC)).days - days_ago
    node = gateway.options[0]

    def row(n):
        # A row's key begins with its day.
        key = uuid.UUID(int=number << 96 | n)
        key = key if node["store"] else key.bytes
        figures = [n, n, 0, 0, 0, 0, 0, 0, 0]
        return [key, number, "echo", f"caller-{n}", "", "[]", *figures, key]

    rows = [row(n) for n in range(1, callers + 1)]
    if node["store"]:
        text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
        copy = [PROGRAMS / "psql", "-Xqc", "COPY a2a_gateway.usage FROM STDIN", node["store"]]
        subprocess.run(copy, input=text, text=True, check=True)
    else:
        with closing(sqlite3.connect(node["folder"] / "gateway.db")) as connection, connection:
            connection.executemany(f"INSERT INTO usage VALUES ({', '.join('?' * 16)})", rows)


def test_usage_is_shown_by_each_breakdown_against_quotas_and_exported(page, install):
    gateway = install(SETTINGS)
    for caller, texts in MESSAGES.items():
        for text in texts:
            gateway.send(text, headers={"X-API-Key": f"the-key-of-{caller}-0000"})

    def ended_turns():
        usage = gateway.api("usage")["usage"]
        return sum(line["completed"] + line["failed"] + line["interrupted"] for line in usage)

    wait_for(lambda: ended_turns() == 6, "the first node to store its figures")
    page.goto(f"{gateway.admin_url}/#token={ADMIN_TOKEN}")
    visit(page, gateway, "usage")
    expect(page.get_by_label("First day")).to_have_value(day(6))
    expect(names(page)).to_have_text(["billing", "audit", "=cmd"])
    billing = lines(page).first.get_by_role("cell")
    expect(billing).to_contain_text(["billing", "3 of 3 today: used up", "3", "2", "1"])
    quota = page.get_by_role("article", name="group:finance")
    expect(quota).to_contain_text(USED_BY_FINANCE)

    chart = page.get_by_role("region", name="All messages a day")
    tab_to(page, chart.get_by_role("group"))
    page.keyboard.press("ArrowLeft")
    expect(chart.locator(".legend")).to_have_text("Messages6Failed1")
    assert_accessible(page)
    assert_fits_a_phone(page)

    rows = exported(page, "Export CSV")
    assert {row["caller"]: row["messages"] for row in rows} == {
        "billing": "3",
        "audit": "2",
        "'=cmd": "1",
    }

    by = page.get_by_role("combobox", name="By")
    tab_to(page, by)
    page.keyboard.press("ArrowDown")
    expect(names(page)).to_have_text(["finance", "(no group)"])
    expect(lines(page).first).to_contain_text(USED_BY_FINANCE)
    expect(page.get_by_role("region", name="The busiest groups")).to_contain_text("finance")
    by.select_option("user")
    expect(names(page)).to_have_text(["billing", "audit", "=cmd"])
    by.select_option("agent")
    page.reload()
    expect(names(page)).to_have_text(["echo"])
    [row] = exported(page, "Export CSV by day")
    assert (row["day"], row["agent"], row["messages"]) == (day(0), "echo", "6")


def test_a_span_is_chosen_and_one_of_20000_callers_is_found(page, gateway):
    gateway.stop()
    store_usage(gateway, callers=20_000, days_ago=7)
    gateway.start()
    visit(page, gateway, "usage")
    expect(page.get_by_text("No usage")).to_be_visible()

    page.get_by_label("Span").select_option("Last 30 days")
    expect(page.get_by_text("20,000 callers")).to_be_visible()
    expect(lines(page)).to_have_count(100)
    expect(names(page).first).to_have_text("caller-20000")
    assert len(exported(page, "Export CSV")) == 20_000

    page.get_by_label("Name").fill("r-12345")
    expect(lines(page)).to_have_text([re.compile("^caller-1234512,345")])
    page.get_by_label("Last day").fill(day(8))
    expect(page.get_by_text("No usage")).to_be_visible()
    page.get_by_label("First day").fill(day(7))
    expect(page.get_by_role("alert")).to_contain_text("must not be after")
    page.get_by_label("Last day").fill(day(7))
    page.reload()
    expect(names(page)).to_have_text(["caller-12345"])
