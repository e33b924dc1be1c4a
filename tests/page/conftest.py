import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.files import program

PHONE = {"width": 360, "height": 800}
DESK = {"width": 1100, "height": 800}
# Chromium would render the pop-ups of its own address bar for each test, which doubles the cost of a window.
_COSTLY = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess"
# Our switch replaces Playwright's, so it repeats the features that call out or would disturb a test.
_UNWANTED = (
    "AimEnabled,DestroyProfileOnBrowserClose,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,"
    "OptimizationHints,PaintHolding,PreconnectToSearch"
)
_SWITCHES = ["--disable-gpu", "--disable-quic", f"--disable-features={_COSTLY},{_UNWANTED}"]


@pytest.fixture(scope="package")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        expect.set_options(timeout=40_000)
        yield playwright.chromium.launch(executable_path=path, args=_SWITCHES)


@pytest.fixture
def page(browser):
    """A test fails if the page logs an error, opens an alert or asks another host for anything.

    A browser logs each request that fails, so a test that provokes one says so with `page.allow("404")`.
    """
    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        page.complaints = complaints = []
        allowed = []
        page.allow = allowed.append
        context.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        context.on("weberror", lambda event: complaints.append(event.error))
        context.on("dialog", lambda dialog: complaints.append(dialog.message))
        own = ("http://127.0.0.1:", "blob:", "data:")
        context.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        yield page
        provoked = [each for each in complaints if _is_failed_request(each, allowed)]
        assert complaints == provoked


def _is_failed_request(complaint, causes):
    return str(complaint).startswith("Failed to load resource") and any(cause in complaint for cause in causes)


@pytest.fixture
def look():
    """Checks that a state fits its window and a phone. NOISECERT_TEST_SCREENSHOTS names a folder for pictures of it."""
    folder = os.environ.get("NOISECERT_TEST_SCREENSHOTS")

    def look(page, state):
        own = page.viewport_size
        if folder:
            _photograph(page, folder, state)
        for size in [own] if own == PHONE else [PHONE, own]:
            if page.viewport_size != size:
                page.set_viewport_size(size)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]

    return look


def _photograph(page, folder, state):
    for name, size, scheme in (("dark", DESK, "dark"), ("wide", DESK, "light"), ("narrow", PHONE, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        page.evaluate("scrollTo(0, 0)")  # Otherwise what sticks to the window is drawn halfway down.
        page.screenshot(path=Path(folder, f"{state}-{name}.png"), full_page=True)
