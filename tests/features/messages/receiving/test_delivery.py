"""Messages between real daemons, and what both ends make of them."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from relay.telegram.limiter import PRIVATE_SECONDS
from tests.features.messages.lane import Lane

S = ("send", "macbook", "wsl", "명령")


def settles(status, message_id, *machines):
    for machine in machines:
        eventually(lambda m=machine: m.run("show", message_id).returncode == 0)
        eventually(lambda m=machine: m.status_of(message_id) == status)
    return True


def test_send_wait_prints_the_result_and_both_pending_files_go(macbook, wsl, linked):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(macbook.run, *S, "빌드", "--wait", 60)
        order = wsl.take()["id"]
        assert (wsl.paths.state / "pending/macbook-wsl-pending.json").exists()
        wsl.ok("send", "wsl", "macbook", "결과", "깨짐", "--failed")
    done = waiting.result()
    assert (done.returncode, done.stdout) == (3, f"{order}\n깨짐\n")
    for machine in (macbook, wsl):
        assert machine.status_of(order) == "FAILED answered"
        eventually(lambda m=machine: not list((m.paths.state / "pending").iterdir()))


def test_a_wait_that_runs_out_leaves_the_order_standing(macbook):
    macbook.start()
    done = macbook.run(*S, "빌드", "--wait", 0.1)
    assert done.returncode == 124
    assert "never been seen" in done.stderr
    assert f"relay wait {done.stdout.strip()}" in done.stderr
    assert macbook.status_of(done.stdout.strip()) == "WAITING sent"


def test_a_third_device_that_spoke_under_anothers_name_learns_the_result(
    macbook, wsl, macmini, linked
):
    macmini.start()
    order = macmini.ok(*S, "대신 보냄")
    wsl.ok("reply", wsl.take()["id"], "끝")
    assert macmini.ok("wait", order, "--wait", 60) == "끝"
    assert macbook.take()["re"] == order


def test_a_result_from_a_device_that_knew_no_order_is_matched_at_the_origin(
    macbook, wsl, macmini, linked
):
    macmini.start()
    order = macbook.ok(*S, "빌드")
    wsl.take()
    macmini.ok("send", "wsl", "macbook", "결과", "끝")
    assert settles("COMPLETED answered", order, macbook, wsl)


def test_an_uncertain_line_is_not_delivered_but_its_retry_is(macbook, wsl, telegram, linked):
    telegram.fail(Fault.lost_answer(), "sendMessage", bot="wsl", times=1)
    macbook.fails(*S, "불확실")
    failed = macbook.one("history", "--json")["id"]
    macbook.ok(*S, "다음")
    macbook.ok("retry", failed)
    assert [wsl.take()["text"] for _ in range(2)] == ["다음", "불확실"]


def test_a_queued_message_outlasts_an_outage_and_a_restart(macbook, wsl, telegram):
    with telegram.offline():
        macbook.start()
        order = macbook.ok(*S, "나중에", "--queue")
        macbook.kill()
    telegram.fail(Fault.lost_answer(), "sendMessage", bot="wsl", times=1)
    macbook.start()
    wsl.start()
    assert wsl.take()["id"] == order
    eventually(lambda: len(telegram.lines("wsl")) == 2)
    assert wsl.ok("recv") == ""


def test_a_backlog_that_meets_the_flood_limit_leaves_room_for_other_backlogs(macbook, telegram):
    telegram.fail(Fault.flood(1), "sendMessage", times=1)
    for text in ("하나", "둘"):
        macbook.ok(*S, text, "--queue")
    macbook.start()
    eventually(lambda: len(telegram.lines("wsl")) == 2)
    flooded, _, second = telegram.calls("sendMessage")
    assert second.at - flooded.at >= 1 + 2 * PRIVATE_SECONDS - 0.5


def test_a_queued_line_that_is_refused_still_delivers(macbook, wsl, telegram, linked):
    telegram.fail(Fault.refuse(400, "Bad Request: nope"), "sendMessage", bot="wsl")
    order = macbook.ok(*S, "그래도", "--queue")
    assert wsl.take()["id"] == order
    eventually(lambda: any("are refused" in line for line in telegram.lines("macbook")))


@pytest.mark.parametrize("options", [(), ("--queue",)])
def test_files_arrive_whole_under_safe_names_and_in_their_turn(macbook, wsl, linked, options):
    contents = {"-rf $(x).txt": b"one", "보고서.bin": os.urandom(1 << 20)}
    for name, data in contents.items():
        (macbook.home / name).write_bytes(data)
    files = [word for name in contents for word in ("--file", f"./{name}")]
    macbook.ok(*S, "첨부", *files, *options)
    macbook.ok(*S, "다음")
    paths = [Path(path) for path in wsl.take()["files"]]
    assert [path.name for path in paths] == ["rf _(x).txt", "보고서.bin"]
    assert [path.read_bytes() for path in paths] == list(contents.values())
    assert wsl.take()["text"] == "다음"


def test_a_cancel_is_granted_until_the_message_is_taken(macbook, wsl, linked):
    taken = macbook.ok(*S, "하나")
    untaken = macbook.ok(*S, "둘", "--confirm", 60)
    macbook.kill()
    assert wsl.take()["id"] == taken
    for order in (taken, untaken):
        assert "Asked wsl" in macbook.ok("cancel", order)
    macbook.start()
    assert settles("FAILED cancelled", untaken, macbook, wsl)
    assert settles("WAITING taken", taken, macbook, wsl)
    assert wsl.ok("recv") == ""

    macbook.ok("retry", untaken)
    assert wsl.take()["attempt"] == 2


def test_a_message_that_has_not_left_is_cancelled_at_once(macbook, wsl):
    assert macbook.ok("cancel", macbook.ok(*S, "취소")).startswith("Cancelled")
    macbook.ok(*S, "다음")
    macbook.start()
    wsl.start()
    assert wsl.take()["text"] == "다음"


def test_only_the_sender_reports_expired_orders_in_one_digest(macbook, wsl, telegram, linked):
    orders = [macbook.ok(*S, text, "--deadline", "1h") for text in ("하나", "둘")]
    assert settles("WAITING delivered", orders[1], macbook, wsl)
    telegram.clock_offset = 7200
    assert settles("FAILED expired", orders[1], macbook, wsl)
    [digest] = eventually(lambda: telegram.lines("macbook"))
    assert all(order in digest for order in orders)
    assert (wsl.ok("recv"), len(telegram.lines("wsl"))) == ("", 2)


def test_a_sleeper_reads_the_result_before_it_judges_the_deadline(macbook, wsl, telegram, linked):
    order = macbook.ok(*S, "밤새", "--deadline", "1h", "--confirm", 60)
    macbook.kill()
    wsl.ok("reply", wsl.take()["id"], "끝")
    wsl.stop()
    telegram.clock_offset = 86400
    macbook.start()
    assert settles("COMPLETED answered", order, macbook)
    assert "expired" not in macbook.ok("show", order)


def test_a_clock_that_is_hours_off_does_not_expire_an_order(macbook, wsl, telegram):
    telegram.clock_offset = 6 * 3600
    order = macbook.ok(*S, "시계", "--deadline", "10m")
    macbook.start()
    wsl.start()
    assert wsl.take()["id"] == order


def test_setting_a_clock_does_not_turn_new_messages_into_backlog(macbook, wsl, telegram, linked):
    eventually(lambda: telegram.pinned("wsl"))
    wsl.kill()
    macbook.ok(*S, "새것")
    telegram.clock_offset = 6 * 3600  # To wsl, this is the same as its own clock being set back.
    wsl.start()
    assert wsl.take()["backlog"] is False


def test_a_waiting_reader_follows_a_correction_of_the_clock(wsl):
    wsl.ok(*S, "아직 유효", "--deadline", "1h")
    wsl.rt.clock.correct(7200)
    with wsl.spawn("recv", "--wait", 60) as reader:
        eventually(lambda: list(wsl.paths.locks.glob("reader-*")))
        wsl.rt.clock.correct(0)
        assert "아직 유효" in reader.communicate()[0].decode()


def test_readers_never_share_a_message(wsl):
    sent = [wsl.ok("send", "macbook", "wsl", "알림", number) for number in range(20)]
    with ThreadPoolExecutor(6) as pool:
        takes = pool.map(lambda _: wsl.rows("recv", "--all", "--json"), range(6))
    assert sorted(message["id"] for taken in takes for message in taken) == sorted(sent)


def test_recv_filters_and_peeks(wsl, macmini):
    wsl.ok("send", "macbook", "wsl", "알림", "하나")
    macmini.ok("send", "mini", "wsl", "상태", "둘")
    Lane(wsl, macmini)
    assert len(wsl.rows("recv", "--peek", "--all", "--json")) == 2
    assert wsl.ok("recv", "--type", "명령") == ""
    assert wsl.ok("recv", "--from", "mini").startswith("[🏭→🪟] [상태] 둘\n")
    assert wsl.one("recv", "--json")["text"] == "하나"
    assert wsl.run("recv", "--wait", 0.05).returncode == 124
