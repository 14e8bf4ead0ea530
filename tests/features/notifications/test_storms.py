"""Repeats, and mutes."""

import pytest

from relay.features.notifications import mutes, pushes
from relay.features.notifications.model import NotificationDraft, StateChange
from relay.features.notifications.publication import create
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP
from relay.sync.exchange import Exchange
from tests.faces.chat.talking import ask, listen
from tests.features.notifications.test_pushes import PRIVATE, send_due, stopped_clock


@pytest.fixture
def clock():
    with stopped_clock() as frozen:
        yield frozen


def heads(telegram, *chat):
    return [each.text.partition("\n")[0][15:] for each in telegram.messages("macbook", *chat)]


def spend(machine, clock, seconds):
    for _ in range(0, seconds, 3):
        clock.tick(3)
        pushes.show_counts(machine.rt, with_buttons=False)
        send_due(machine)


def test_a_storm_is_one_message_that_buries_nothing(macbook, telegram, clock):
    others = {100: ("card", "alert"), 150: ("fire", "critical"), 151: ("monthly", "info")}
    for number in range(200):
        title, severity = others.get(number, ("disk", "alert"))
        made = create(
            macbook.rt, NotificationDraft(title=title, severity=severity, body=f"body {number}")
        )
        assert made.pushed == PRIVATE
        spend(macbook, clock, 3 * (number % 5 == 0))
    spend(macbook, clock, 33)
    assert heads(telegram) == ["⚠️ disk (×197)", "⚠️ card", "🚨 fire", "monthly"]
    assert "body 0\n\nThe last was at " in telegram.lines("macbook")[0]
    assert telegram.lines("macbook")[0].endswith("body 199")
    assert telegram.count("editMessageText") <= 153 / 30
    assert macbook.rt.db.value("SELECT count(*) FROM notifications") == 200


def test_a_graver_later_or_other_repeat_is_posted_anew(macbook, telegram, clock):
    for draft in (
        *(
            NotificationDraft(title="a", severity=each)
            for each in ("info", "alert", "info", "alert")
        ),
        NotificationDraft(title="a", source="other"),
        *[StateChange(title="down")] * 2,
    ):
        create(macbook.rt, draft)
    spend(macbook, clock, 33)
    clock.tick(600)
    create(macbook.rt, NotificationDraft(title="a"))
    assert heads(telegram) == ["a", "⚠️ a (×3)", "a", "down", "down", "a"]


def test_each_chat_and_each_line_of_a_digest_has_its_own_count(macbook, telegram, clock):
    both = [*PRIVATE, f"telegram:{GROUP}"]
    for _ in range(3):
        create(macbook.rt, NotificationDraft(title="all", topic="ops", push_channels=both))
        for number in range(8):
            create(macbook.rt, NotificationDraft(title=f"n{number}"))
        spend(macbook, clock, 3)
    spend(macbook, clock, 60)
    assert heads(telegram, GROUP) == ["all (×3) · ops"]
    assert heads(telegram)[:2] == ["all (×3) · ops", "n0 (×3)"]
    assert [line.split("\n")[2:] for line in telegram.lines("macbook")[5:]] == [
        [f"• n{number} (×3)" for number in range(4, 8)]
    ]


def test_a_repeat_takes_along_the_push_that_failed_before_it(macbook, telegram, clock):
    with telegram.offline():
        assert create(macbook.rt, NotificationDraft(title="a")).failed == PRIVATE
    assert create(macbook.rt, NotificationDraft(title="a")).pushed == PRIVATE
    assert heads(telegram) == ["a (×2)"]


def test_a_mute_holds_pushes_on_every_device_until_it_ends(macbook, wsl, telegram, clock):
    ends = {each.name: Exchange(each.rt, mutes.HANDLERS) for each in (macbook, wsl)}

    def carry(one, other):
        ends[other].accept(ends[one].pack(other).sealed, "direct")

    def muted(**fields):
        return create(macbook.rt, NotificationDraft(title="t", severity="critical", **fields)).muted

    carry("macbook", "wsl")
    assert "nothing logged here" in wsl.run("notify", "mute", "cron:x", "2h").stderr
    carry("wsl", "macbook")
    macbook.ok("notify", "mute", "ops", "1h")
    assert muted(source="cron:x") == muted(topic="ops") == PRIVATE
    made = create(
        macbook.rt, NotificationDraft(title="t", topic="ops", push_channels=["web:a", *PRIVATE])
    )
    assert (made.pushed, made.muted, telegram.lines("macbook")) == (["web:a"], PRIVATE, [])
    assert "cron:x for 2h (1 held), ops for 1h (2 held)" in macbook.ok("status")
    assert len(macbook.rows("notify", "recent", "--json", "--source", "cron:x")) == 1

    clock.tick(3601)
    telegram.clock_offset += 3601
    assert [row["name"] for row in macbook.rows("notify", "mutes", "--json")] == ["cron:x"]
    assert "Did you mean cron:x?" in wsl.fails("notify", "unmute", "cron:y")
    wsl.ok("notify", "unmute", "cron:x")
    carry("wsl", "macbook")
    assert muted(source="cron:x") == muted(topic="ops") == []


def test_the_button_on_a_repeat_mutes_it_through_a_restart(macbook, telegram):
    def repeat():
        return macbook.one("notify", "create", "disk", "--source", "nas", "--json")

    listen(macbook)
    repeat()
    telegram.clock_offset += 31
    eventually(lambda: macbook.rt.db.recall("telegram.clock_offset"))
    repeat()
    edited = eventually(lambda: telegram.find("macbook", "disk (×2)"))
    tap = telegram.tap("macbook", edited, "Mute nas for 2h")
    eventually(lambda: tap.answered)
    macbook.stop()
    listen(macbook)
    assert repeat()["muted"] == PRIVATE
    assert "nas: 1h more, 1 held" in ask(telegram, "macbook", "/mute")
    assert ask(telegram, "macbook", "/unmute nas") == "Unmuted. Pushes held: 1."
    assert "muted" not in repeat()
