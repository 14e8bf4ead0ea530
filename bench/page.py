"""How long each view of the page takes to load in Chromium, as the stored messages grow."""

import shutil
import time
from contextlib import ExitStack, closing
from functools import partial

from playwright.sync_api import Page, sync_playwright

from bench.harness import QUICK, fleet, medians, ms, start, table
from bench.history import fill
from relay.sandbox.machine import Machine
from relay.sandbox.telegram import Simulator
from relay.store.database import Database

SIZES = (10_000, 100_000)
# Each address, and what shows that it has loaded.
VIEWS = {
    "Needs you": ("needs", "[aria-label=Failed] .item"),
    "Messages": ("messages", ".item"),
    "The failed ones": ("messages?show=failed", ".item"),
    "A search with many matches": ("messages?search=test", ".item"),
    "A search with none": ("messages?search=kubernetes", "text=Nothing matches"),
    "One message": ("message?id={id}", ".entry"),
    "Agents": ("agents", ".state"),
}


def prepare(machine: Machine, size: int) -> str:
    """Store a year of messages, in which one command in 50 has failed. Return one's id."""
    fill(machine, size)
    with closing(Database(machine.paths.database)) as db:
        db.execute(
            "UPDATE messages SET sent_at = sent_at - (?1 - position) * 3e7 / ?1,"
            " state = iif(type = '명령' AND position % 50 < 2, 'FAILED', state)",
            (size,),
        )
        return db.value("SELECT id FROM messages WHERE position = 1")


def load(page: Page, address: str, mark: str, _round: int) -> float:
    page.goto("about:blank")
    began = time.perf_counter()
    page.goto(address)
    page.locator(mark).first.wait_for()
    return time.perf_counter() - began


def main() -> None:
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        print("The page was not measured, for want of chromium on PATH.")
        return
    with ExitStack() as stack:
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
        page, ids, rows = browser.new_page(), {}, []
        for size in SIZES:
            machine = stack.enter_context(fleet(Simulator(flood_limits=False)))[0]
            ids[machine.url] = prepare(machine, size)
            start(machine)
            page.goto(machine.ok("web", "--no-open"))
        for name, (view, mark) in VIEWS.items():
            rivals = {
                url: partial(load, page, f"{url}/#{view.format(id=message_id)}", mark)
                for url, message_id in ids.items()
            }
            small, large = medians(rivals, 3 if QUICK else 11).values()
            rows.append((name, ms(small), ms(large), f"{large / small:.2f}"))
    table(("View", *(f"{size:,} stored" for size in SIZES), "Ratio"), rows)
