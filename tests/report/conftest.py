import functools
import os
from pathlib import Path

import pytest
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

from harness.report.page import PAGE, write_page
from harness.results.folders import load_folders
from tests.report import browsers

PATIENCE = 120_000  # in ms. It only ends a test that would otherwise wait forever
expect.set_options(timeout=PATIENCE)


def pytest_generate_tests(metafunc):
    """Every test of the page runs in both browsers. Most wait for `tox -e optional` to meet Firefox."""
    if "browser_name" in metafunc.fixturenames:
        always = metafunc.definition.get_closest_marker("firefox")
        firefox = pytest.param("firefox", marks=() if always else pytest.mark.optional)
        metafunc.parametrize("browser_name", ["chromium", firefox], scope="module")


@pytest.fixture(scope="session")
def launched():
    """Starts a browser when it is first asked for, by its name."""
    with sync_playwright() as playwright:
        yield functools.cache(lambda name: getattr(browsers, name)(playwright))


@pytest.fixture(scope="module")
def browser(launched, browser_name):
    return launched(browser_name)


@pytest.fixture(scope="session")
def published():
    return load_folders([Path(__file__).parent.parent.parent / "reports" / "published"])


@pytest.fixture(scope="session")
def published_page(request, tmp_path_factory):
    """The page of the published results, which is built once for all the processes of a session."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "published-page"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / PAGE).exists():
            folder.mkdir(exist_ok=True)
            write_page(request.getfixturevalue("published"), folder)
    return folder / PAGE


@pytest.fixture
def visit(request, browser, tmp_path):
    """Opens a page, or that of some results, from file://. A script error or a use of the network fails the test."""
    faults, pages = [], []

    def file_of(shown):
        if "published" in request.fixturenames and shown is request.getfixturevalue("published"):
            return request.getfixturevalue("published_page")
        return shown if isinstance(shown, Path) else write_page(shown, tmp_path)

    def open_page(shown, fragment="", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error.stack))
        address = file_of(shown).as_uri()
        page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
        page.goto(f"{address}#{fragment}")
        page.wait_for_selector("main:not([aria-busy])")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
