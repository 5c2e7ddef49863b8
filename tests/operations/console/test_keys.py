"""The Keys page."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from harness.processes import wait_for
from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, press, tab_to, visit
from rig.gateway import ADMIN_TOKEN
from rig.installation import on_sqlite

SIGNED_IN = f"[admin]\ntoken = '{ADMIN_TOKEN}'\n[registry]\nkeys = true"


def wait_for_status(gateway, key, status):
    """Of a request to the node that the console is not on."""
    headers = {"X-API-Key": key} if key else {}

    def has_it():
        return gateway.client.get("/echo/tasks", headers=headers).status_code == status

    wait_for(has_it, f"the status {status}")


@pytest.fixture
def with_keys(shared_installation, store, page):
    gateway = shared_installation(store, SIGNED_IN)
    page.goto(f"{gateway.admin_url}/#token={ADMIN_TOKEN}")
    return gateway


def test_the_first_key_warns_and_does_not_lock_the_operator_out(page, gateway):
    page.clock.install()
    visit(page, gateway, "keys")
    page.get_by_role("button", name="Create a key").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(re.compile("turns authentication on.*sign in here with a token"))
    assert_accessible(page)
    wait_for_status(gateway, None, 200)
    dialog.get_by_label("Caller").fill("billing")
    dialog.get_by_role("button", name="Create and turn on").dblclick()

    key = dialog.get_by_role("group", name="Key").text_content()
    # The page's polls are refused from now on, and the key must stay all the same.
    with page.expect_response(lambda response: response.status == 401):
        page.clock.fast_forward(5000)
    assert_accessible(page)
    expect(dialog).to_contain_text(key)
    wait_for_status(gateway, None, 401)
    wait_for_status(gateway, key, 200)

    command = dialog.get_by_role("group", name="Command").text_content()
    token = subprocess.check_output(["sh", "-c", command], text=True).strip()
    dialog.get_by_role("button", name="Close").click()
    page.get_by_label("Admin token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("article", name="billing")).to_have_count(1)
    assert key not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")


def test_the_keyboard_alone_creates_and_revokes_a_key(page, with_keys):
    visit(page, with_keys, "keys?caller=typed")
    press(page, page.get_by_role("button", name="Create a key"))
    dialog = page.get_by_role("dialog")
    for label, text in [("Caller", "typed"), ("Groups", "finance, eu"), ("Expires", "soon")]:
        tab_to(page, dialog.get_by_label(label))
        page.keyboard.type(text)
    expect(dialog).not_to_contain_text("turns authentication on")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("such as 90d")
    page.keyboard.press("Control+A")
    page.keyboard.type("90d")
    page.keyboard.press("Enter")

    key = dialog.get_by_role("group", name="Key").text_content()
    wait_for_status(with_keys, key, 200)
    press(page, dialog.get_by_role("button", name="Close"))
    row = page.get_by_role("article", name="typed")
    expect(row.locator(".chip")).to_have_text(["group:finance", "group:eu"])
    expect(row).not_to_contain_text("Never")

    press(page, row.get_by_role("button", name="Revoke"))
    press(page, dialog.get_by_role("button", name="Revoke"))
    expect(page.locator("#outcome")).to_contain_text("Revoked the key")
    wait_for_status(with_keys, key, 401)


@on_sqlite
def test_keys_are_paged_and_found_by_caller(page, with_keys):
    long_name = "w" * 100
    for caller in [long_name] + ["many"] * 51:
        with_keys.admin.post("/api/keys", json={"caller": caller}).raise_for_status()
    visit(page, with_keys, "keys?caller=many")
    rows = page.get_by_role("article")
    expect(rows).to_have_count(50)
    page.get_by_role("button", name="Next").click()
    expect(rows).to_have_count(1)

    page.get_by_label("Caller").fill(long_name)
    expect(rows).to_contain_text([long_name])
    assert_accessible(page)
    assert_fits_a_phone(page)
    rows.get_by_role("button", name="Revoke").click()
    assert_accessible(page)
