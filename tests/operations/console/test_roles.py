"""Signing in and out, and what each role is offered."""

import re

import pytest
from playwright.sync_api import expect

from rig.accessibility import assert_accessible
from rig.browser import DESKTOP, PHONE, press, visit
from rig.gateway import ADMIN_TOKEN
from rig.installation import on_sqlite

OPERATORS = f"""
    [admin]
    token = "{ADMIN_TOKEN}"
    users = [
        {{ name = "vera", role = "viewer", token = "token-of-vera" }},
        {{ name = "sam", role = "support", token = "token-of-sam" }},
        {{ name = "olga", role = "operator", token = "token-of-olga" }},
        {{ name = "team", role = "operator", agents = ["billing-*"], token = "token-of-team" }},
        {{ name = "jürgen", role = "viewer", token = "schlüssel-€" }},
    ]
"""
PAGES_OF_ALL = ["Overview", "Agents", "Tasks", "Dead letters"]


@pytest.fixture
def with_roles(shared_installation, store, agents):
    """The agents `billing-eu` and `review` have one dead letter each."""
    gateway = shared_installation(store, OPERATORS)
    if not gateway.api("dead-letters")["deadLetters"]:
        for name in ["billing-eu", "review"]:
            gateway.register(name, agents["echo"])
            gateway.send("fail", agent=name)
    return gateway


@pytest.fixture
def forbidden(page):
    """The requests that the gateway has refused for lack of a role."""
    urls = []
    page.on("response", lambda response: response.status == 403 and urls.append(response.url))
    return urls


def sign_in(page, token):
    expect(page.get_by_label("Admin token")).to_be_focused()
    page.keyboard.insert_text(token)
    page.keyboard.press("Enter")


def go_to(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()


@pytest.mark.parametrize(
    ("name", "more_pages", "agents_seen", "reads", "changes"),
    [
        ("vera", ["Usage"], ["billing-eu", "review"], False, False),
        ("sam", ["Usage"], ["billing-eu", "review"], True, False),
        ("olga", ["Playground", "Usage", "Keys"], ["billing-eu", "review"], True, True),
        ("team", ["Playground", "Usage"], ["billing-eu"], True, True),
    ],
    ids=["viewer", "support", "operator", "operator-of-some"],
)
def test_a_role_is_offered_only_what_it_may_do(
    page, with_roles, forbidden, name, more_pages, agents_seen, reads, changes
):
    main = page.get_by_role("main")
    visit(page, with_roles, "dead-letters")
    sign_in(page, f"token-of-{name}")
    expect(page.locator("#operator")).to_contain_text(name)
    links = page.get_by_role("navigation").get_by_role("link")
    expect(links).to_have_text([re.compile(f"^{title}") for title in PAGES_OF_ALL + more_pages])

    letters = main.get_by_role("article")
    expect(letters).to_have_count(len(agents_seen))
    expect(letters.first).to_contain_text("Out of ink." if reads else "needs the role support")
    expect(letters.first.get_by_role("button")).to_have_count(2 if changes else 0)
    expect(main.get_by_role("button", name="Replay all")).to_have_count(int(name == "olga"))

    visit(page, with_roles, "usage?by=agent")
    expect(main.get_by_role("table").get_by_role("link")).to_have_text(agents_seen)

    go_to(page, "Agents")
    expect(main.get_by_role("link", name="billing-eu")).to_be_visible()
    expect(main.get_by_role("link", name="review")).to_have_count(int("review" in agents_seen))
    expect(main.get_by_role("button", name="Register")).to_have_count(int(changes))

    main.get_by_role("link", name="billing-eu").click()
    actions = ["Tasks", "Dead letters"] + (["Try it", "Pause", "Edit", "Remove"] if changes else [])
    expect(page.locator(".heading :is(a, button)")).to_have_text(actions)
    assert forbidden == []


@on_sqlite
def test_a_link_beyond_ones_role_says_so(page, with_roles, forbidden):
    page.goto(f"{with_roles.admin_url}/#token=token-of-team")
    for place, title in [("keys", "Keys"), ("agents/review", "review")]:
        visit(page, with_roles, place)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.get_by_text("Not for your role")).to_be_visible()
    assert forbidden == []


@on_sqlite
def test_the_keyboard_alone_signs_in_and_out_and_nothing_is_left(page, with_roles):
    visit(page, with_roles, "dead-letters")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("That token was refused.")
    assert_accessible(page)
    sign_in(page, "token-of-sam")
    expect(page.get_by_role("main")).to_contain_text("Out of ink.")

    sign_out = page.get_by_role("button", name="Sign out")
    page.set_viewport_size(PHONE)
    expect(sign_out).to_be_in_viewport(ratio=1)
    sign_out.click(trial=True)
    page.set_viewport_size(DESKTOP)
    press(page, sign_out)
    expect(page.get_by_label("Admin token")).to_be_focused()
    assert "token-of-sam" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    sign_in(page, "schlüssel-€")
    go_to(page, "Dead letters")
    expect(page.locator("#operator")).to_contain_text("jürgen")
    expect(page.get_by_role("article").first).to_contain_text("needs the role support")


@on_sqlite
def test_the_next_person_at_a_tab_gets_nothing_that_the_last_had_loaded(page, with_roles):
    results = page.get_by_label("Results")
    visit(page, with_roles, "tasks")
    sign_in(page, "token-of-sam")
    expect(results).to_contain_text("review")

    page.evaluate("sessionStorage.token = 'one that has expired'")
    page.get_by_role("link", name="Agents").click()
    sign_in(page, "token-of-team")
    expect(page.locator("#operator")).to_contain_text("team")
    page.go_back()
    expect(results).to_contain_text("billing-eu")
    expect(results).not_to_contain_text("review")


@on_sqlite
def test_someone_without_a_role_can_sign_out(page, with_roles):
    # Only the company's login can give such a token.
    error = {"error": {"code": 403, "message": "that needs the role `viewer`"}}
    page.route("**/api/me", lambda route: route.fulfill(status=403, json=error), times=1)
    page.goto(f"{with_roles.admin_url}/#token=token-of-sam")
    expect(page.get_by_role("main")).to_contain_text("have no role")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin token")).to_be_focused()
