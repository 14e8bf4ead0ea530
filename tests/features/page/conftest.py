import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.features.page.browsing import Owner

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
expect.set_options(timeout=60_000)


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a daemon's page, signed in. It must raise no error, and fetch nothing elsewhere."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda call: "//127.0.0.1:" in call.url or faults.append(call.url))
        yield lambda machine, view="": Owner(context.new_page(), machine, view)
    assert faults == []
