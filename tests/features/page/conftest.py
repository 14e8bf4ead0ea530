import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.features.page.browsing import Owner, link_directly

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=40_000)


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a daemon's page, signed in. It must raise no error, and fetch nothing elsewhere."""
    faults = []

    def visit(machine, view="", *, on_phone=False):
        context = stack.enter_context(browser.new_context(**PHONE if on_phone else {}))
        context.set_default_timeout(40_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda call: "//127.0.0.1:" in call.url or faults.append(call.url))
        return Owner(context.new_page(), machine, view, on_phone=on_phone)

    with ExitStack() as stack:
        yield visit
    assert faults == []


@pytest.fixture
def trio(macbook, wsl, macmini):
    """Starts three daemons that reach each other directly, and so without the mailbox's waits."""
    link_directly(macbook, wsl, macmini)

    def start():
        for machine in (wsl, macmini, macbook):
            machine.start()

    return start
