import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.report.page import write_page
from harness.results.folders import load_folders

PATIENCE = 120_000  # in ms. It only ends a test that would otherwise wait forever
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def browser():
    """The system's Chromium or Chrome, or else the one that `playwright install chromium` fetches."""
    installed = shutil.which("chromium") or shutil.which("google-chrome")
    if not installed:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture(scope="session")
def published():
    return load_folders([Path(__file__).parent.parent.parent / "reports" / "published"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the page of some results from file://. A script error or a use of the network fails the test."""
    faults, pages = [], []

    def open_page(results, fragment="", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error.stack))
        address = write_page(results, tmp_path).as_uri()
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(f"{address}#{fragment}")
        page.wait_for_selector("main:not([aria-busy])")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
