"""What holds on every page: connections, outages, dialogs, double-clicks and number formats."""

from playwright.sync_api import expect

from rig.browser import visit
from rig.installation import on_sqlite

# A browser has six connections to one host.
MORE_THAN_THE_CONNECTIONS = 7


@on_sqlite
def test_many_tabs_on_running_tasks_leave_the_console_working(page, shared, own_agent):
    tabs = [page] + [page.context.new_page() for _ in range(MORE_THAN_THE_CONNECTIONS - 1)]
    for tab in tabs:
        task = shared.send(f"hold {own_agent}", agent=own_agent, returnImmediately=True)
        visit(tab, shared, f"tasks/{task['id']}")
        expect(tab.get_by_label("Result")).to_contain_text("before")
    assert len({tab.title() for tab in tabs}) == len(tabs)

    tabs[-1].get_by_role("button", name="Cancel task").click()
    tabs[-1].get_by_role("button", name="Cancel the task").click()
    expect(tabs[-1].get_by_role("heading", level=1)).to_contain_text("Canceled")
    shared.send(f"release {own_agent}", agent=own_agent)
    expect(page.get_by_label("Result")).to_contain_text("before after")


@on_sqlite
def test_a_frozen_gateway_gets_a_notice_that_stays_in_view_and_clears_itself(page, gateway):
    page.clock.install()
    page.set_viewport_size({"width": 800, "height": 300})
    visit(page, gateway)
    expect(page.get_by_label("Latest tasks")).to_contain_text("No tasks yet")
    page.keyboard.press("End")
    outage = page.locator("#outage")

    with gateway.frozen():
        # The first jump starts requests, and the second passes their time-out.
        page.clock.fast_forward(6000)
        page.clock.fast_forward(9000)
        expect(outage).to_contain_text("The gateway does not answer")
        expect(outage).to_be_in_viewport(ratio=1)
        assert page.evaluate("scrollY") > 0
    page.clock.fast_forward(2000)
    expect(outage).to_be_hidden()


@on_sqlite
def test_a_hidden_tab_asks_for_nothing_until_it_is_seen(page, shared, own_agent):
    # A browser without a screen never hides a tab.
    set_hidden = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    count_requests = """() => {
        const original = fetch;
        window.requests = 0;
        window.fetch = (...values) => (window.requests++, original(...values));
    }"""
    page.clock.install()
    visit(page, shared, f"tasks?agent={own_agent}")
    expect(page.get_by_text("No tasks found")).to_be_visible()
    page.evaluate(set_hidden, True)
    page.evaluate(count_requests)
    shared.send("count", agent=own_agent)
    page.clock.run_for(6000)
    assert page.evaluate("requests") == 0

    page.evaluate(set_hidden, False)
    expect(page.get_by_label("Results")).to_contain_text("Completed")


@on_sqlite
def test_a_double_click_confirms_nothing_and_back_closes_the_dialog(page, shared, own_agent):
    task = shared.send("ask", agent=own_agent)
    visit(page, shared, f"tasks?agent={own_agent}")
    page.get_by_role("link", name=task["id"][-12:]).click()
    page.get_by_role("button", name="Erase").click()

    # It is as if the dialog's button had opened under the pointer.
    page.get_by_role("button", name="Erase the task").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.get_by_role("button", name="Erase the task")).to_be_enabled()

    page.go_back()
    expect(page.get_by_label("Results")).to_contain_text("Input required")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert shared.api(f"tasks/{task['id']}")["state"] == "TASK_STATE_INPUT_REQUIRED"


@on_sqlite
def test_numbers_are_not_rounded_into_something_else(page, shared):
    cases = [
        ("share", [199, 200], "99.5%"),
        ("share", [99_999, 100_000], ">99.9%"),
        ("share", [1, 100_000], "<0.1%"),
        ("share", [0, 5], "0%"),
        ("share", [5, 5], "100%"),
        ("share", [0, 0], "–"),  # noqa: RUF001
        ("duration", [62], "62 s"),
        ("duration", [1.1], "1.1 s"),
        ("duration", [0.9999], "1 s"),
        ("duration", [0.0104], "10.4 ms"),
        ("duration", [3600], "60 min"),
        ("count", [1234], "1,234"),
        ("count", [1_234_567], "1.23M"),
        ("size", [999_999], "1 MB"),
    ]
    write_all = """async cases => {
        const format = await import("./console/lib/format.js");
        return cases.map(([name, values]) => format[name](...values));
    }"""
    visit(page, shared, "tasks/none")
    assert page.evaluate(write_all, cases) == [text for _, _, text in cases]
