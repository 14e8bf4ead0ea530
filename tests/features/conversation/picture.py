"""Draws the README's conversation from what a real daemon posts to the simulator.

`make picture` runs it. It needs Chromium, and fonts for emoji and Korean.
The agent is a stand-in with a scripted turn.
"""

import sys
import tempfile
from contextlib import ExitStack
from html import escape
from pathlib import Path

from playwright.sync_api import sync_playwright

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import OWNER, Simulator
from tests.features.agents.repository import repository
from tests.features.agents.standin import StandIn, roster
from tests.features.conversation.test_cards import showing, toast
from tests.features.page.conftest import CHROMIUM
from tests.machines import QuickMachine

BEFORE = "def total(price, count):\n    return round(price, 2) * count\n"
AFTER = "def total(price, count):\n    return round(price * count, 2)\n"
RULE = {
    "type": "addRules",
    "behavior": "allow",
    "destination": "localSettings",
    "rules": [{"toolName": "Bash", "ruleContent": "pytest *"}],
}
TAGS = {"bold": "b", "italic": "i", "code": "code", "pre": "pre"}
STYLE = """
body { margin: 0; padding: 16px; width: max-content; font: 15px/1.35 Roboto, sans-serif }
main { display: flex; gap: 16px }
h2 { margin: 0; padding: 12px; font-size: 15px; color: white; background: #3d6a91 }
section { width: 370px; border-radius: 16px; overflow: hidden; background: #d5e2ec }
article { display: flex; flex-direction: column; gap: 8px; padding: 12px }
.post { align-self: start; max-width: 94% }
.own { align-self: end; max-width: 84% }
.bubble { padding: 8px 11px; border-radius: 14px; background: white; white-space: pre-wrap }
.own .bubble { background: #e1fbc8 }
.reaction { display: block; text-align: right }
.row { display: flex; gap: 3px; margin-top: 3px }
.row span { flex: 1; padding: 7px; border-radius: 8px; text-align: center; color: white;
    background: #62819b }
pre, code { font: 12px/1.4 "DejaVu Sans Mono", monospace; color: #24547d }
pre { display: inline-block; width: 100%; box-sizing: border-box; margin: 0; padding: 6px;
    border-radius: 6px; background: #edf3f8; white-space: pre-wrap }
footer { padding-top: 10px; text-align: center; color: #555 }
"""
LABEL = "relay's real posts to a simulated Telegram, with a scripted agent. Not a screenshot."


def converse(telegram, shop):
    """Yield a heading for each moment, and some of the chat's messages as they then are."""

    def since(first):
        return [each for each in telegram.messages("laptop") if each.text and each.id >= first]

    order = telegram.say("laptop", "laptop/shop: cart totals are a cent off. Fix it")
    shop.begin()
    shop.plan(("Reproduce the bug", "completed"), ("Fix the rounding", "in_progress"))
    shop.say("`total` rounds before it multiplies.")
    shop.step("Read", file_path=shop.folder / "tests/test_cart.py")
    shop.step("Edit", file_path=shop.folder / "cart.py")
    (shop.folder / "cart.py").write_text(AFTER)
    showing(telegram, "laptop", "✏️", "Stop")
    correction = telegram.say("laptop", "leave the coupons alone")
    shop.hear()
    eventually(lambda: telegram.message("laptop", correction).reaction)
    yield "1. An order, its card and a correction", since(order)

    decided = shop.ask("Bash", [RULE], command="pytest tests/test_cart.py")
    approval = showing(telegram, "laptop", "May it run", "Allow")
    yield "2. An approval", since(correction)

    toast(telegram, "laptop", approval, "Allow")
    decided.result(60)
    shop.end("`total` now rounds **last**. Coupons are untouched, and all 12 tests pass.")
    result = showing(telegram, "laptop", "Coupons are untouched")
    card = showing(telegram, "laptop", "finished in", "Diff")
    toast(telegram, "laptop", card, "Diff")
    showing(telegram, "laptop", "price * count")
    yield "3. The finished card, the result and its diff", [card, *since(result.id)]


def marked_up(message):
    """Entities count UTF-16 units. Those of these posts do not overlap."""
    data, html, done = message.text.encode("utf-16-le"), "", 0
    for entity in sorted(message.entities, key=lambda each: each["offset"]):
        start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
        if (tag := TAGS.get(entity["type"])) and start >= done:
            plain, inner = data[done:start].decode("utf-16-le"), data[start:end].decode("utf-16-le")
            html, done = f"{html}{escape(plain)}<{tag}>{escape(inner)}</{tag}>", end
    return html + escape(data[done:].decode("utf-16-le"))


def bubble(message):
    reaction = f"<span class=reaction>{message.reaction}</span>" if message.reaction else ""
    rows = (
        "<div class=row>" + "".join(f"<span>{escape(key['text'])}</span>" for key in row) + "</div>"
        for row in message.keyboard
    )
    side = "own" if message.sender == OWNER else "post"
    text = f"<div class=bubble>{marked_up(message)}{reaction}</div>"
    return f"<div class={side}>{text}{''.join(rows)}</div>"


def main(path):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        telegram = stack.enter_context(Simulator(["laptop"], flood_limits=False))
        laptop = QuickMachine("laptop", home, telegram)
        laptop.configure('[devices.laptop]\nemoji = "💻"\n')
        stack.callback(laptop.close)
        repository(home / "shop", {"cart.py": BEFORE})
        shop = StandIn(laptop, "shop").join()
        stack.callback(shop.kill)
        laptop.start()
        eventually(lambda: roster(laptop))
        phones = "".join(
            f"<section><h2>{heading}</h2><article>{''.join(map(bubble, chat))}</article></section>"
            for heading, chat in converse(telegram, shop)
        )
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(device_scale_factor=1.5)
        body = f"<main>{phones}</main><footer>{LABEL}</footer>"
        page.set_content(f"<!doctype html><style>{STYLE}</style>{body}")
        page.locator("body").screenshot(path=path)


if __name__ == "__main__":
    main(*sys.argv[1:])
