"""A browser's tab on the console, and what tests do with it."""

import functools
import mimetypes
import os
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from harness.processes import PATIENCE, ROOT

SOURCE = ROOT / "src/admin/console"
CONSOLE_FILE = re.compile(r"http://127\.0\.0\.1:\d+/($|#|console/)")
OWN_REQUEST = re.compile(rf"{CONSOLE_FILE.pattern}|http://127\.0\.0\.1:\d+/api/|data:|blob:")

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 740}


@contextmanager
def watched_page(browser, allowed=OWN_REQUEST):
    """Fails on a script's error, an alert, a breach of the policy or a request not `allowed`.

    That holds for further tabs too, which `page.context.new_page()` opens.
    """
    faults = []

    def on_alert(alert):
        faults.append(f"an alert: {alert.message}")
        alert.dismiss()

    def on_log_line(line):
        if "Content Security Policy" in line.text or "Trusted" in line.text:
            faults.append(line.text)

    def on_request(request):
        if not allowed.match(request.url):
            faults.append(f"a foreign request: {request.url}")

    options = {"viewport": DESKTOP, "locale": "en-US", "timezone_id": "UTC"}
    with browser.new_context(reduced_motion="reduce", **options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda thrown: faults.append(thrown.error.stack or thrown.error))
        context.on("dialog", on_alert)
        context.on("console", on_log_line)
        context.on("request", on_request)
        if os.environ.get("CONSOLE_FROM_SOURCE"):
            context.route(CONSOLE_FILE, serve_from_source)
        yield context.new_page()
    assert not faults, faults


def serve_from_source(route):
    url = urlsplit(route.request.url)
    file = SOURCE / ("index.html" if url.path == "/" else url.path.removeprefix("/console/"))
    if not file.is_file():
        route.fulfill(status=404)
        return
    headers = {
        "Content-Type": f"{mimetypes.guess_type(file)[0]}; charset=utf-8",
        "Content-Security-Policy": policy_of(url.netloc),
    }
    route.fulfill(body=file.read_bytes(), headers=headers)


@functools.cache
def policy_of(address):
    return httpx.get(f"http://{address}/", timeout=PATIENCE).headers["Content-Security-Policy"]


def visit(page, gateway, place=""):
    page.goto(f"{gateway.admin_url}/#/{place}")


def tab_to(page, target):
    """Moves the focus to a locator's element with the Tab key alone."""
    expect(target).to_be_visible()
    for _ in range(100):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def press(page, target):
    """Tabs to a button or link, and presses Enter."""
    tab_to(page, target)
    page.keyboard.press("Enter")


def assert_fits_a_phone(page):
    """Nothing makes the page as a whole scroll sideways."""
    page.set_viewport_size(PHONE)
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(DESKTOP)
    assert width <= PHONE["width"]


# The processor time of the page's own thread, which a busy machine does not inflate.
LONGEST_WORK_SECONDS = 3


@contextmanager
def without_freezing(page):
    """Fails if scripts and layout take long within the block. The console must be open already."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def seconds_of_work():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    before = seconds_of_work()
    yield
    assert seconds_of_work() - before < LONGEST_WORK_SECONDS
