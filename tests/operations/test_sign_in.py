"""Signing in to the console with Chromium: by the gateway's link, and at an OIDC provider."""

import re

import pytest
from playwright.sync_api import expect

from harness.processes import Process, free_port, node, wait_for
from rig.browser import visit, watched_page
from rig.gateway import ADMIN_TOKEN, Gateway


@pytest.fixture
def page(browser):
    """A sign-in leaves the console for the provider's pages, which are on loopback too."""
    with watched_page(browser, allowed=re.compile(r"http://127\.0\.0\.1:\d+/")) as page:
        yield page


@pytest.fixture
def with_provider(agents, tmp_path):
    port = free_port()
    back = f"http://127.0.0.1:{port}/login-callback"
    with Process(node("providers/sign_in.mjs", back, environment="oidc")) as provider:
        issuer = provider.expect(r"^issuer (\S+)")
        settings = f"""
            [admin]
            token = "{ADMIN_TOKEN}"
            oidc.issuer = "{issuer}"
            oidc.client_id = "console"
            oidc.client_secret = "console secret/+"
            users = [{{ name = "platform", role = "support", allow = ["group:platform"] }}]
        """
        with Gateway(tmp_path, agents, settings, admin_port=port) as gateway:
            yield gateway


def sign_in(page, gateway, name):
    visit(page, gateway, "tasks")
    page.get_by_role("link", name="Sign in with").click()
    page.get_by_label("Name").fill(name)
    page.keyboard.press("Enter")


def test_a_person_gets_the_role_of_their_group(page, with_provider):
    task = with_provider.send("count")
    sign_in(page, with_provider, "ann")
    expect(page.get_by_role("link", name=task["id"][-12:])).to_be_visible()
    expect(page.locator("#operator")).to_contain_text("oidc#ann")
    assert page.url.endswith("/#/tasks")

    login = {"Authorization": f"Bearer {page.evaluate('sessionStorage.token')}"}
    path = f"/api/tasks/{task['id']}"
    assert with_provider.admin.get(f"{path}/events", headers=login).status_code == 200
    assert with_provider.admin.delete(path, headers=login).status_code == 403
    audited = re.compile(r'audit: operator="oidc#ann".*DELETE.*=403')
    wait_for(lambda: audited.search(with_provider.log.read_text()), "the audit line")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("link", name="Sign in with")).to_be_visible()


def test_a_person_with_no_role_is_told_so(page, with_provider):
    sign_in(page, with_provider, "bob")
    expect(page.locator("body")).to_contain_text("oidc#bob has no role here")


def test_the_link_with_the_gateways_own_token_signs_in(page, agents, tmp_path):
    key = "the-key-of-the-billing-team"
    with Gateway(tmp_path, agents, f"[[auth.keys]]\ncaller = 'billing'\nkey = '{key}'") as gateway:
        gateway.send("ask", headers={"X-API-Key": key})
        token = (tmp_path / "a2a-gateway.admin-token").read_text().strip()
        page.goto(f"{gateway.admin_url}/#token={token}")
        expect(page.get_by_label("Latest tasks")).to_contain_text("Input required")
        assert token not in page.url


def test_a_teams_viewer_gets_its_pages_without_what_it_may_not_see(page, agents, tmp_path):
    user = "users = [{ name = 'team', role = 'viewer', agents = ['echo'], token = 'ours' }]"
    with Gateway(tmp_path, agents, f"[admin]\n{user}") as gateway:
        task = gateway.send("ask")
        page.goto(f"{gateway.admin_url}/#token=ours")
        page.get_by_role("link", name=task["id"][-12:]).click()
        expect(page.get_by_text("Not for your role")).to_be_visible()
        expect(page.get_by_label("Details")).to_contain_text("echo")
        expect(page.locator("#outage")).to_be_hidden()
