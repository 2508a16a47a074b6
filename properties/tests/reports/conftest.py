"""Fixtures that open `report.html` in a browser."""

import os
import shutil

import pytest

from shapesmith.properties.reports import output
from shapesmith.properties.tests.reports.pages import PHONE
from shapesmith.properties.tests.support.reported import report


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start as root.
        yield playwright.chromium.launch(
            executable_path=chromium, args=quiet, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def opened(browser, tmp_path):
    """A function that opens the page of some findings, or the page in `out`, at the size of a phone.

    The test fails if the page raises an error, or fetches anything but a file.
    """
    page, errors = browser.new_page(viewport=PHONE, offline=True), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or errors.append(request.url))

    def open_page(new=(), known=(), out=None, anchor="", **fields):
        if out is None:
            output.save_reports(report(new, known, **fields), [*new, *known], tmp_path)
        page.goto("about:blank")
        page.goto(((out or tmp_path) / "report.html").as_uri() + anchor)
        return page

    yield open_page
    page.close()
    assert not errors
