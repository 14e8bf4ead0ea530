"""Screenshots of every view, wide and light, and narrow and dark. `docs/page.png` is the first.

Usage: python -m tests.features.page.pictures FOLDER [ko]
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import sync_playwright

from relay.sandbox import busy_day, tour
from relay.sandbox.telegram import Simulator
from tests.features.agents.repository import repository
from tests.features.agents.standin import StandIn
from tests.features.page.browsing import Owner, link_directly
from tests.features.page.conftest import CHROMIUM, PHONE
from tests.machines import QuickMachine

WIDE = {"viewport": {"width": 1440, "height": 900}}
OPENERS = "main button[aria-expanded=false]"
VIEWS = ("needs", "agents", "messages", "board", "timeline", "topics", "overview", "money")


def work(stack, macbook, wsl, macmini):
    """Add a stalled and a working agent to the demo's day, and return the stalled order."""
    macmini.ok("ledger", "open", "증권", "30,000,000", "--date", "2020-01-01")
    (wsl.home / "code/shop").mkdir(parents=True)
    busy_day.fill(stack, macbook, wsl, macmini)
    repository(wsl.home / "api", {"app.py": "pass\n"})
    api, blog = StandIn(wsl, "api").join(), StandIn(macmini, "blog").join()
    stack.callback(api.kill)
    stack.callback(blog.kill)
    macmini.ok("send", "macmini", "macmini/blog", "명령", "Write the release notes of 2.4.0")
    blog.begin()
    blog.measure(86, time.time() + 5400, context=61, model="opus")
    order = macmini.ok("send", "macmini", "wsl/api", "명령", "Add a locale to the users table")
    api.begin()
    api.plan(("Write the migration", "completed"), ("Run the tests", "in_progress"))
    api.step("Read", file_path=api.folder / "app.py")
    api.step("Write", file_path=api.folder / "locale.sql")
    (api.folder / "locale.sql").write_text("ALTER TABLE users ADD COLUMN locale TEXT;\n")
    api.step(command="pytest tests/test_users.py -q")
    api.say("The migration is written. Now the tests.")
    api.end("", "error", error="authentication_failed")
    return order


def main(folder, language="en"):
    Path(folder).mkdir(exist_ok=True)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        telegram = stack.enter_context(Simulator(flood_limits=False))
        machines = [QuickMachine(name, home / name, telegram) for name in telegram.bots]
        link_directly(*machines)
        for machine in machines:
            machine.set(RELAY_LANGUAGE=language)
            machine.configure(f'projects = "~/code"\n{tour.AGENTS}')
            machine.start()
            stack.callback(machine.stop)
        order = work(stack, *machines)
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=CHROMIUM)
        for name, options in {"wide": WIDE, "phone": PHONE | {"color_scheme": "dark"}}.items():
            page = browser.new_page(**options)
            for view in (*VIEWS, f"message?id={order}&on=wsl"):
                page.goto("about:blank")
                Owner(page, machines[2 if view == "money" else 0], view)
                page.wait_for_timeout(2500 if view.startswith(("needs", "m")) else 500)
                for opener in page.locator(OPENERS).element_handles() * (view != "needs"):
                    opener.dispatch_event("click")
                    page.wait_for_timeout(500)
                path = f"{folder}/{name}-{view.partition('?')[0]}.png"
                page.screenshot(path=path, full_page=(name, view) != ("wide", "needs"))


if __name__ == "__main__":
    main(*sys.argv[1:])
