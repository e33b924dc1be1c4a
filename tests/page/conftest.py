import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.files import program


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        expect.set_options(timeout=40_000)
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A test fails if the page logs an error, opens an alert or asks another host for anything.

    A browser logs each request that fails, so a test that provokes one says so with `page.allow("404")`.
    """
    with browser.new_context(viewport={"width": 1100, "height": 800}) as context:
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
    """Checks that a state fits a phone. With NOISECERT_TEST_SCREENSHOTS, it leaves pictures in that folder."""

    def look(page, state):
        for name, width in (("narrow", 360), ("wide", 1100)):
            page.set_viewport_size({"width": width, "height": 800})
            if folder := os.environ.get("NOISECERT_TEST_SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{state}-{name}.png"), full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    return look
