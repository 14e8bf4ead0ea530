"""What holds for every view."""

import re

import pytest
from playwright.sync_api import expect

from tests.features.inbox.samples import drop, envelope
from tests.features.page.browsing import HOSTILE

LONG = "가" * 64
BROKE = "It broke.\n\n```\n" + "a line of the log\n" * 100 + "```\n\n" + "1. Try\n" * 12
SMALL_TARGETS = """() => [...document.querySelectorAll("button, select, input, nav a, .button")]
    .filter((each) => each.offsetParent && each.getBoundingClientRect().height < 44)
    .map((each) => each.outerHTML)"""


@pytest.fixture
def views(macbook, ask):
    """Fills every view with long and hostile text, and gives each address with what it shows."""
    text = f"{HOSTILE} {'W' * 50}"
    macbook.configure('[[jobs]]\nname = "broken"\ncron = "0 0 1 1 *"\ncommand = ["false"]')
    macbook.fails("jobs", "run", "broken")
    drop(macbook, "one.json", envelope())
    order = macbook.ok("send", "macbook", "macbook", "명령", text)
    macbook.ok("reply", "--failed", order, f"{text}\n\n```\n{'x' * 300}\n```")
    ask(macbook, "--choice", text, text)
    macbook.ok("notify", "subscribe", LONG, "--channel", f"web:{HOSTILE}", "--description", text)
    macbook.ok("notify", "create", text, "--body", text, "--topic", LONG, "--source", HOSTILE)
    item = macbook.ok("board", "post", "--title", text, stdin=text)
    later = macbook.ok("board", "post", "--title", "Later", "--depends", item, stdin="Then this.")
    macbook.ok("board", "claim", item, "--by", "cody")
    macbook.ok("board", "done", item, "--by", "cody", "--outcome", "failed", stdin=BROKE)
    macbook.ok("ledger", "open", "<b>증권", "30,000,000,000", "--date", "2025-06-01")
    macbook.ok("settle", "--as-of", "2025-07-01", "--no-send")
    return {
        "needs": text,
        "messages": text,
        f"message?id={order}": "x" * 300,
        "agents": "this device",
        "board": "failed · cody",
        f"item?id={item}": "It broke.",
        f"item?id={later}": "It cannot begin, since",
        "money": "30,000,000,000원",
        "money?report=2025-07-01": "<b>증권",
        "timeline": text,
        "topics": text,
        "overview": "exited 1",
    }


def test_every_view_fits_keeps_text_as_text_and_outlasts_a_cut(visit, macbook, views):
    owner = visit(macbook)
    page = owner.page
    for width, scheme, paper in ((1360, "light", "246, 246, 244"), (390, "dark", "19, 21, 24")):
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", f"rgb({paper})")
        for view, text in views.items():
            owner.open(view)
            owner.sees(text)
            expect(page.locator("[aria-busy]")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, view
            assert page.locator("main img:not(.chart), nav img, body script").count() == 0, view
            assert width > 390 or page.evaluate(SMALL_TARGETS) == [], view
    owner.sees("1 waiting")
    assert page.evaluate("window.hit") is None
    expect(owner.rows("Jobs").filter(has_text="broken")).to_contain_text(
        re.compile("failed .*next")
    )
    assert page.locator("nav").bounding_box()["height"] < 50
    owner.open("needs")
    expect(page.get_by_role("link", name="New order")).to_be_in_viewport()
    owner.open("money")
    expect(page.locator(".chart")).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator(".chart")).to_have_css("filter", re.compile("invert"))
    gain = page.locator(".figures td").nth(3).bounding_box()
    assert gain["x"] + gain["width"] <= 390

    owner.open("board")
    owner.follow("It cannot begin, since")
    expect(page.get_by_text("It broke.")).to_have_count(1)
    expect(page.locator(".prose pre")).to_have_text("a line of the log\n" * 100)
    expect(page.locator(".facts")).not_to_contain_text(re.compile(r"\d\dT\d\d"))
    room = page.locator(".prose ol").evaluate("(ol) => getComputedStyle(ol).paddingLeft")
    assert float(room.removesuffix("px")) > 30, "room for the number 12"

    macbook.kill()
    for view, text in views.items():
        if not view.startswith(("needs", "agents", "timeline")):  # These keep what they showed.
            owner.open(view)
            owner.sees("could not be loaded")
            expect(page.locator("main")).not_to_contain_text(text)
    owner.open("needs")
    owner.sees("This is out of date")
    macbook.start()
    owner.link_is("Live")
    expect(page.locator(".trouble")).to_have_count(0)


def test_a_board_at_home_is_asked_for_once(visit, macbook, macmini):
    macmini.ok("board", "post", "--title", "far away", stdin="Do it.")
    macbook.set(RELAY_DEVICES__MACMINI__URL=macmini.url)
    macbook.configure('[board]\nhome = "macmini"\n[agents]\nbudget = "macmini"')
    macmini.start()
    owner = visit(macbook, "board")
    expect(owner.rows("Open")).to_contain_text("far away")
    with owner.page.expect_response("**/status.status"):
        macbook.ok("send", "macbook", "macbook", "알림", "a change")
    assert macmini.rt.db.value("SELECT count(*) FROM calls") == 1
    owner.follow("far away")
    owner.sees("Do it.")
    owner.open("board")
    owner.press("New item")
    owner.page.get_by_label("Title").fill("from the page")
    owner.page.get_by_label("What should be done?").fill("Do this too.")
    owner.press_twice("Post")
    expect(owner.rows("Open")).to_have_count(2)
    owner.follow("Money")
    owner.sees("The books are on macmini")
