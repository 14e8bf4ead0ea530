from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.features.notifications import pushes
from relay.features.notifications.model import NotificationDraft
from relay.features.notifications.publication import create
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from relay.telegram.courier import Courier
from tests.clock import frozen

PRIVATE = ["telegram:private"]
BURST = pushes.PUSH.priority.burst


def send_due(machine):
    """Do one round of the daemon's work, and return how long each chat then has to wait."""
    courier = Courier(machine.rt, [pushes.PUSH])
    for chat in courier.look():
        courier.post_next(chat)
    return [turn.wait for turn in courier.look().values()]


def stopped_clock():
    """A wall clock that stands still. Locks keep their real timeouts."""
    return frozen(ignore=["relay.store", "relay.sandbox", "_pytest.timing"])


@pytest.fixture
def clock():
    with stopped_clock() as frozen:
        yield frozen


def test_a_critical_one_goes_first_and_whole_and_the_rest_as_a_digest(macbook, telegram, clock):
    receipts = [create(macbook.rt, NotificationDraft(title=f"n{number}")) for number in range(100)]
    create(macbook.rt, NotificationDraft(title="smoke", severity="alert"))
    for title in ("fire", "flood"):
        create(macbook.rt, NotificationDraft(title=title, body="run", severity="critical"))
    assert [each.pushed for each in receipts[:BURST]] == [PRIVATE] * BURST
    assert [each.queued for each in receipts[BURST:]] == [PRIVATE] * (100 - BURST)
    assert "No daemon is running" in receipts[-1].warning
    assert send_due(macbook) == [3]

    while send_due(macbook):
        clock.tick(3)
    *whole, digest = telegram.lines("macbook")[BURST:]
    assert whole == ["[NOTIFICATION] 🚨 fire\n\nrun", "[NOTIFICATION] 🚨 flood\n\nrun"]
    assert digest.startswith("[NOTIFICATION] 96 notifications\n\n• ⚠️ smoke\n• n5\n")
    assert "and 81 more" in digest


def test_in_the_daemon_a_producer_never_waits_for_a_digest(macbook, telegram, clock):
    macbook.rt.in_daemon = True
    for title in "12345a":
        create(macbook.rt, NotificationDraft(title=title))
    clock.tick(3)
    assert create(macbook.rt, NotificationDraft(title="b")).queued == PRIVATE
    assert telegram.count("sendMessage") == BURST
    send_due(macbook)
    assert telegram.lines("macbook")[BURST:] == ["[NOTIFICATION] 2 notifications\n\n• a\n• b"]


def test_the_longest_digest_fits_one_message(macbook, telegram, clock):
    for number in [*range(30)] * 2:
        longest = {"title": "🚀" * 120, "topic": "🚀" * 200, "severity": "alert"}
        create(macbook.rt, NotificationDraft(source=str(number), **longest))
    clock.tick(3)
    assert create(macbook.rt, NotificationDraft(title="last")).pushed == PRIVATE
    assert len(telegram.lines("macbook")[-1].encode("utf-16-le")) // 2 <= 4096 - 15 * len(
        "00,000,000"
    )


def test_separate_commands_share_one_allowance_and_leave_room_for_lines(macbook, telegram):
    telegram.flood_limits = True
    macbook.ok("notify", "topics")  # What it imports must not see the frozen datetime.
    with stopped_clock(), ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: macbook.ok("notify", "create", "--title", n), range(24)))
    assert telegram.count("sendMessage") <= BURST
    macbook.ok("send", "wsl", "macbook", "알림", "through")
    assert {call.status for call in telegram.calls("sendMessage")} == {200}


def test_a_flood_wait_is_queued_and_obeyed(macbook, telegram, clock):
    telegram.fail(Fault.flood(40), times=1)
    assert create(macbook.rt, NotificationDraft(title="a")).queued == PRIVATE
    clock.tick(39)
    assert create(macbook.rt, NotificationDraft(title="b")).queued == PRIVATE
    assert telegram.count("sendMessage") == 1
    clock.tick(1)
    send_due(macbook)
    assert telegram.lines("macbook") == ["[NOTIFICATION] 2 notifications\n\n• a\n• b"]


def test_a_refusal_is_reported_and_not_tried_again(macbook, telegram):
    telegram.bots["macbook"].blocked = True
    receipt = create(macbook.rt, NotificationDraft(title="a"))
    assert (receipt.ok, receipt.failed) == (True, PRIVATE)
    assert "unblock" in receipt.warning
    assert send_due(macbook) == []


def test_a_clock_that_is_set_back_does_not_stop_pushes(macbook, clock):
    for number in range(BURST):
        create(macbook.rt, NotificationDraft(title=str(number)))
    clock.tick(-3600)
    assert create(macbook.rt, NotificationDraft(title="b")).pushed == PRIVATE


def test_the_daemon_sends_what_failed_for_a_passing_cause(macbook, telegram):
    with telegram.offline():
        assert macbook.one("notify", "create", "--title", "a", "--json")["failed"] == PRIVATE
    macbook.start()
    eventually(lambda: telegram.lines("macbook"))
    telegram.fail(Fault.bad_gateway(), method="sendMessage", times=1)
    macbook.ok("notify", "create", "--title", "b")
    eventually(lambda: len(telegram.lines("macbook")) > 1)
    assert telegram.lines("macbook") == ["[NOTIFICATION] a", "[NOTIFICATION] b"]
