"""What the wall clock does to messages."""

from datetime import UTC, datetime, timedelta

import pytest

from relay.features.messages import store
from relay.features.messages.orders import cancellation, expiry
from relay.features.messages.receiving import readers, untaken
from relay.features.messages.receiving.arrivals import HANDLERS
from relay.sync.exchange import Exchange
from tests.clock import frozen
from tests.features.messages.lane import Lane, shown

S = ("send", "macbook", "wsl", "명령")


@pytest.fixture
def later():
    """Move the clock, the simulator's with it, by so much."""
    with frozen(datetime.now(UTC), ignore=["threading"]) as clock:
        yield lambda **by: clock.tick(timedelta(**by))


def test_a_duplicate_is_skipped_for_three_seconds(macbook, later):
    first = macbook.ok(*S, "배포")
    later(seconds=2.9)
    assert macbook.ok(*S, "배포") == first
    later(seconds=0.2)
    assert macbook.ok(*S, "배포") != first


def test_a_clock_that_is_set_back_suppresses_nothing(macbook, later):
    first = macbook.ok(*S, "배포")
    later(hours=-6)
    assert macbook.ok(*S, "배포") != first


def test_a_key_lasts_and_again_overrides_it(macbook, later):
    first = macbook.ok(*S, "배포", "--key", "release-1", "--deadline", "30d")
    later(days=20)
    assert macbook.ok(*S, "배포", "--key", "release-1") == first
    assert macbook.ok("send", "--again", "--key", "release-1", *S[1:], "배포") != first


def test_an_expired_order_is_not_sent_again_blindly_for_an_hour(macbook, later):
    order = macbook.ok(*S, "배포", "--deadline", "10m")
    later(minutes=9, seconds=59)
    assert macbook.status_of(order) == "WAITING sent"
    later(seconds=2)
    assert macbook.status_of(order) == "FAILED expired"
    assert list((macbook.paths.state / "pending").iterdir()) == []
    assert order in macbook.fails(*S, "배포")
    later(hours=1)
    assert macbook.ok(*S, "배포") != order


def test_a_late_result_still_completes_its_order(macbook, later):
    order = macbook.ok(*S, "배포")
    later(hours=25)
    assert macbook.status_of(order) == "FAILED expired"
    macbook.ok("reply", order, "늦었지만 끝")
    assert macbook.status_of(order) == "COMPLETED answered"


def test_a_sender_that_slept_does_not_date_the_delivery_after_the_taking(macbook, wsl, later):
    lane = Lane(macbook, wsl)
    order = macbook.ok(*S, "배포")
    lane.ends["wsl"].accept(lane.ends["macbook"].pack("wsl").sealed, "direct")
    wsl.ok("recv")
    later(hours=8)
    lane.carry()
    found = shown(macbook, order)
    assert found["delivered_at"] == found["taken_at"] == shown(wsl, order)["taken_at"]
    assert found["history"][-2:] == [
        {"at": found["taken_at"], "event": event} for event in ("delivered", "taken")
    ]


def test_an_order_past_its_deadline_is_never_handed_over(wsl, later):
    wsl.ok(*S, "배포", "--deadline", "1m")
    assert wsl.ok("recv", "--peek")
    later(minutes=2)
    assert wsl.ok("recv") == ""


def test_a_notice_expires_after_thirty_undelivered_days(macbook, later):
    notice = macbook.ok("send", "macbook", "wsl", "알림", "소식")
    later(days=29)
    assert macbook.status_of(notice) == "COMPLETED sent"
    later(days=2)
    assert macbook.status_of(notice) == "FAILED expired"


def test_what_no_agent_takes_expires_at_both_ends_and_can_be_sent_again(
    macbook, wsl, telegram, later
):
    lane = Lane(macbook, wsl)
    order = wsl.ok("send", "wsl/api", "macbook", "명령", "빌드")
    lane.carry()
    update = macbook.ok("update", order, "절반")
    notice, read = (
        macbook.ok("send", "macbook", to, "알림", "배포해도 돼") for to in ("wsl/api", "wsl/web")
    )
    lane.carry()
    later(days=29)
    wsl.ok("recv", "--as", "web")
    later(days=2)
    assert wsl.ok("recv", "--as", "api") == ""
    for machine in (macbook, wsl):
        assert {machine.status_of(each) for each in (update, notice)} == {"FAILED expired"}
    lane.carry()
    assert macbook.status_of(read) == "COMPLETED taken"
    expiry.report_expired(macbook.rt)
    digest = macbook.one("notify", "recent", "--json")["body"]
    assert (notice in digest, update in digest) == (True, False)
    telegram.clock_offset = timedelta(days=31).total_seconds()
    macbook.ok("retry", notice)
    lane.carry()
    assert wsl.one("recv", "--as", "api", "--json")["id"] == notice


@pytest.mark.parametrize("has_taken_it", [True, False], ids=["agent", "hook"])
def test_work_that_outlasts_the_deadline_can_be_answered_or_stopped(
    macbook, wsl, later, has_taken_it
):
    lane = Lane(macbook, wsl)
    answered, stopped = (macbook.ok(*S, text, "--deadline", "1m") for text in ("하나", "둘"))
    lane.carry()
    with readers.Claimant(wsl.rt, "hook") as hook:
        for found in readers.each_untaken(wsl.rt, untaken.Selection()):
            readers.take(wsl.rt, found.message.id) if has_taken_it else hook.claim(found)
        later(minutes=2)
        assert macbook.status_of(stopped) == wsl.status_of(stopped) == "FAILED expired"
    lane.carry()
    assert "relay stop" in macbook.fails("cancel", stopped)
    assert "Asked wsl to stop" in macbook.ok("stop", stopped)
    wsl.ok("reply", answered, "늦은 답")
    lane.carry()
    assert [each.id for each in store.stop_requests(wsl.rt)] == [stopped]
    cancellation.confirm_stop(wsl.rt, stopped)
    lane.carry()
    assert macbook.status_of(stopped) == "FAILED cancelled"
    assert macbook.ok("wait", answered) == "늦은 답"
    assert not any(store.find(wsl.rt, each).is_in_progress for each in (answered, stopped))


def test_pruning_spares_open_orders(wsl, later):
    wsl.ok("send", "macbook", "wsl", "알림", "읽음")
    wsl.ok("recv")
    wsl.ok("send", "wsl", "macbook", "명령", "열림", "--deadline", "200d")
    later(days=91)
    expiry.prune(wsl.rt)
    assert [message["text"] for message in wsl.rows("history", "--json")] == ["열림"]


def test_an_order_that_arrives_while_the_time_is_wrong_is_not_lost(macbook, wsl):
    order = macbook.ok(*S, "배포", "--deadline", "1h")
    sender, receiver = (Exchange(machine.rt, HANDLERS) for machine in (macbook, wsl))
    wsl.rt.clock.correct(6 * 3600)
    receiver.accept(sender.pack("wsl").sealed, "direct")
    assert wsl.ok("recv") == ""
    wsl.rt.clock.correct(0)
    assert wsl.one("recv", "--json")["id"] == order
