"""The timeline and the topics."""

import pytest
from playwright.sync_api import expect

from relay.faces.web.markdown import render
from relay.features.notifications.api import NotificationDraft, record_notifications


def post(machine, title, *options):
    machine.ok("notify", "create", "--no-push", title, *options)


def test_a_notification_appears_live_and_filters_narrow_the_list(visit, macbook):
    owner = visit(macbook, "timeline")
    page = owner.page
    owner.sees("Nothing yet")
    post(macbook, "BTC 급등", "--topic", "시세")
    post(macbook, "Disk full", "--severity", "critical", "--source", "df", "--topic", "ops")
    expect(owner.titles()).to_have_text(["Disk full", "BTC 급등"])
    owner.press_twice("Mute df for 2h")
    owner.sees("df is muted until")
    assert [each["name"] for each in macbook.rows("notify", "mutes", "--json")] == ["df"]
    owner.press_twice("Unmute")
    owner.press("Mute df for 2h")

    page.keyboard.press("/")
    page.keyboard.type("급등")
    expect(owner.titles()).to_have_text(["BTC 급등"])
    post(macbook, "Unrelated")
    post(macbook, "ETH 급등")
    expect(owner.titles()).to_have_text(["ETH 급등", "BTC 급등"])
    page.keyboard.press("Escape")
    expect(owner.titles()).to_have_count(4)
    page.get_by_label("Topic").select_option("시세")  # Nobody subscribes to it.
    expect(owner.titles()).to_have_text(["BTC 급등"])
    page.get_by_label("Severity").select_option("critical")
    owner.sees("Nothing matches")

    owner.open("timeline?severity=warning")
    owner.sees("could not be loaded. severity")
    expect(owner.titles()).to_have_count(0)
    owner.open("topics")
    owner.sees("ends in 2h")
    owner.press("Unmute")
    owner.is_told("Unmuted")
    assert macbook.rows("notify", "mutes", "--json") == []


def test_a_restart_leaves_no_gap_and_the_reader_keeps_their_place(visit, macbook):
    macbook.ok("notify", "create", "0", "--topic", "ci", "--push-channel", "web:desk")
    owner = visit(macbook, "timeline")
    page = owner.page
    for first, last in ((1, 2), (3, 62)):
        expect(owner.titles().first).to_have_text(str(first - 1))
        macbook.kill()
        owner.link_is("Reconnecting")
        owner.sees("This is out of date")
        for number in range(first, last + 1):
            post(macbook, number, "--body", "line\n\n" * 200 * (number == 60))
        macbook.start()
    owner.press("Show older (13 more)")
    expect(owner.titles()).to_have_text([str(number) for number in range(62, -1, -1)])

    owner.press("Show all")
    owner.press("Show less")
    expect(owner.titles().nth(2)).to_be_in_viewport()
    owner.titles().last.scroll_into_view_if_needed()
    page.get_by_label("Search").fill("0")
    expect(owner.titles().first).to_be_in_viewport()

    owner.open("timeline?channel=web:desk&search=0")
    owner.follow("ci")
    assert page.url.endswith("#timeline?channel=web%3Adesk&search=0&topic=ci")


def test_subscriptions_are_confirmed_and_the_last_is_not_removed_unasked(visit, macbook):
    macbook.ok("notify", "subscribe", "deploys", "--channel", "web:a")
    owner = visit(macbook, "topics")
    page, form = owner.page, owner.section("Subscribe")
    for topic, channel, told in [
        ("deploys", "web:desk", "Subscribed"),
        ("Deploys", "web:desk", "only by case"),
        ("deploys", "wbe:desk", "will be skipped"),
    ]:
        form.get_by_label("Topic").fill(topic)
        form.get_by_label("Channel").fill(channel)
        owner.key()
        owner.is_told(told)
        expect(form.get_by_label("Topic")).to_be_empty()

    page.get_by_label("Unsubscribe wbe:desk from deploys").focus()
    owner.key()
    expect(page.locator(".topic:focus")).to_contain_text("deploys")

    page.route("**/notify.topic_list", lambda route: route.abort())
    macbook.ok("notify", "unsubscribe", "deploys", "--channel", "web:a")
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    with page.expect_event("dialog"):
        owner.press("Unsubscribe web:desk from deploys")
    assert "last subscriber" in questions[0]
    assert macbook.one("notify", "topic", "deploys", "--json")["subscribers"] == ["web:desk"]


def test_a_long_body_is_cut_out_of_sight_and_can_be_read_raw(visit, macbook):
    body = f"{'intro ' * 112}\n\n| Folder | Files |\n|---|---|\n| **notes** | 12 |"
    post(macbook, "Backup", "--body", body, "--metadata", '{"id": 12345678901234567890}')
    owner = visit(macbook, "timeline")
    expect(owner.page.locator(".clamped td")).to_have_text(["notes", "12"])
    owner.page.keyboard.press("j")
    owner.page.keyboard.press("Enter")
    owner.sees("12345678901234567890")
    owner.press("Raw")
    owner.sees("| **notes** | 12 |")

    with macbook.rt.db.transaction():
        record_notifications(macbook.rt, [NotificationDraft(title=f"n{n}") for n in range(150)])
    expect(owner.button("Show new notifications")).to_be_visible()
    owner.follow("Topics")
    owner.page.go_back()
    expect(owner.titles()).to_have_text(["Backup"])
    owner.sees("| **notes** | 12 |")
    owner.press("Show new notifications")
    expect(owner.titles().first).to_have_text("n149")


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("**완료율 100%**입니다", "<strong>완료율 100%</strong>입니다"),
        ("**`a`(b)**를 `**c.**다`", "<strong><code>a</code>(b)</strong>를 <code>**c.**다</code>"),
        ("/Volumes/Backup/__pycache__", "/Volumes/Backup/__pycache__"),
        ("see https://example.com/a_b.", '<a href="https://example.com/a_b"'),
        ("https://ci.example/runs/88에서 봐", ">https://ci.example/runs/88</a>에서 봐"),
        ("주소는https://ci.example입니다.", ">https://ci.example</a>입니다."),
        ("https://ko.example/wiki/제주도 https://a.example/2026년", "제주도</a> <a"),
        ("https://a.example/2026년", "2026년</a>"),
    ],
)
def test_markdown_reads_as_it_was_meant(markdown, shown):
    assert shown in render(markdown)


def test_links_keep_only_harmless_addresses():
    unsafe = "[a](/sign-in/x) [b](vbscript:x) [c](ssh://h) <file:///etc> [d](data:text/html,x)"
    assert "href" not in render(f"{unsafe} [e](javascript:x) setup.py README.md")
    assert "<img" not in render("![pixel](http://127.0.0.1:9/p.png) <img src=x>")
