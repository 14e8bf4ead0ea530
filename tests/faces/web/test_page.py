import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from relay.features.page.markdown import render
from tests.faces.web.serving import CREATE
from tests.features.inbox.samples import drop, envelope

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, server):
    """A page that is signed in and live. It must raise no error, and fetch nothing elsewhere."""
    faults, url = [], server.machine.url
    with browser.new_context(base_url=url) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda call: call.url.startswith(url) or faults.append(call.url))
        page = context.new_page()
        page.goto(server.sign_in_path)
        expect(page.locator("#link")).to_have_text("Live")
        yield page
    assert faults == []


def post(server, title, channels=(), **fields):
    assert server.ask(CREATE, {"title": title, "push_channels": channels, **fields}).status == 200


def titles(page):
    return page.locator("article > h3 bdi")


def test_a_notification_appears_live_and_filters_narrow_the_list(page, server, macbook):
    macbook.ok("notify", "subscribe", "시세", "--channel", "web:desk")
    expect(page.get_by_text("Nothing yet")).to_be_visible()
    post(server, "BTC 급등", topic="시세")
    post(server, "Disk full", severity="critical")
    expect(titles(page)).to_have_text(["Disk full", "BTC 급등"])

    page.keyboard.press("/")
    page.keyboard.type("급등")
    expect(titles(page)).to_have_text(["BTC 급등"])
    post(server, "Unrelated")
    post(server, "ETH 급등")
    expect(titles(page)).to_have_text(["ETH 급등", "BTC 급등"])
    page.locator("#filters").get_by_label("Topic").select_option("시세")
    expect(titles(page)).to_have_text(["BTC 급등"])
    page.get_by_label("Severity").select_option("critical")
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_a_closed_page_catches_up_on_its_own_channel(page, server):
    context = page.context
    page.close()
    post(server, "for the desk", ["web:desk"])
    post(server, "for the phone", ["web:phone"])
    page = context.new_page()
    page.goto("/")
    page.get_by_role("link", name="web:desk").click()
    expect(titles(page)).to_have_text(["for the desk"])


@pytest.mark.parametrize("missed", [2, 60])
def test_a_reconnect_leaves_no_gap_and_no_repeat(page, server, macbook, missed):
    post(server, "0")
    expect(titles(page)).to_have_text(["0"])
    server.stop()
    expect(page.locator("#link")).to_have_text("Reconnecting")
    for number in range(1, missed + 1):
        macbook.ok("notify", "create", "--title", number, "--no-push")
    server.start()
    if missed > 50:
        page.get_by_role("button", name="Show older").click()
    expect(titles(page)).to_have_text([str(number) for number in range(missed, -1, -1)])


def test_hostile_text_stays_text(page, server, macbook):
    hostile = "<img src=x onerror=window.hit=1><script>window.hit=1</script>"
    body = (
        f"{hostile}\n\n**bold** [run](javascript:window.hit=1) [data](data:text/html,x) "
        f"![pixel](http://127.0.0.1:9/p.png)\n\n{'long ' * 200}\n\nthe end {hostile}"
    )
    macbook.ok("notify", "subscribe", hostile, "--channel", f"web:{hostile}", "--description", body)
    post(server, hostile, body=body, topic=hostile, source=hostile, metadata={hostile: hostile})
    expect(titles(page)).to_have_text([hostile])
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".body")).to_contain_text(f"the end {hostile}")
    expect(page.locator(".body strong")).to_have_text("bold")
    expect(page.locator(".body a")).to_have_text(["pixel"])
    page.get_by_role("link", name="Topics").click()
    expect(page.locator("#topic-list h2")).to_have_text(hostile)
    assert page.locator("main img, nav img, body script").count() == 0
    assert page.evaluate("window.hit") is None


def test_links_keep_only_harmless_addresses():
    assert 'href="https://example.com"' in render("[a](https://example.com)")
    assert "href" not in render("[a](/sign-in/x) [b](vbscript:x) [c](ssh://h) <file:///etc>")


def test_subscriptions_are_managed_on_the_page(page, macbook):
    page.get_by_role("link", name="Topics").click()
    page.locator("#subscribe").get_by_label("Topic").fill("배포")
    page.get_by_label("Channel").fill("web:desk")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="web:desk")).to_be_visible()
    assert macbook.one("notify", "topic", "배포", "--json")["subscribers"] == ["web:desk"]
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Unsubscribe web:desk from 배포").click()
    expect(page.get_by_text("No topics yet")).to_be_visible()


def test_the_overview_shows_each_part_and_its_text_stays_text(page, macbook):
    hostile = "<img src=x onerror=window.hit=1>"
    macbook.ok("send", "macbook", "wsl", "명령", hostile)
    drop(macbook, "one.json", envelope())
    items = [macbook.ok("board", "post", "--title", f"step {n}", stdin="Do it.") for n in range(7)]
    macbook.ok("board", "claim", items[-1], "--by", "cody")
    page.reload()

    def card(title):
        return page.get_by_role("region", name=title, exact=True)

    expect(card("Devices").get_by_role("listitem")).to_contain_text(["this device", "1 to deliver"])
    expect(card("Commands")).to_contain_text(hostile)
    expect(card("Inboxes")).to_contain_text("1 waiting")
    expect(card("Jobs")).to_contain_text("gc")
    expect(card("Board").get_by_role("listitem").first).to_have_text("step 6cody has it")
    card("Board").get_by_role("link", name="and 2 more").click()
    expect(card("Board").get_by_role("listitem")).to_have_count(7)
    assert page.locator("main img").count() == 0


def test_nothing_overflows_a_phone_and_dark_is_dark(page, server):
    post(server, "W" * 120, body=f"```\n{'x' * 300}\n```", topic="t" * 200, source="s" * 200)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(titles(page)).to_have_count(1)
    for view in ("Timeline", "Overview", "Topics"):
        page.get_by_role("link", name=view).click()
        expect(page.get_by_role("heading", name=view, exact=True)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 21, 24)")
