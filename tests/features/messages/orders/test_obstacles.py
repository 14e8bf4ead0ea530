"""What keeps a message from its reader, and that both ends are told."""

import shutil
from pathlib import Path

from relay.errors import RelayError
from relay.features.messages.orders.events import report_trouble
from relay.features.messages.receiving import readers
from relay.features.messages.receiving.arrivals import HANDLERS
from relay.features.messages.receiving.downloads import HOLD_SECONDS
from relay.features.messages.receiving.untaken import Selection
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from relay.sync.envelopes import Handler
from tests.features.messages.lane import Lane, events, shown

S = ("send", "macbook", "wsl", "명령")


def test_a_copy_of_the_state_under_another_name_hands_out_nothing(macbook, macmini):
    order = macbook.ok("send", "wsl", "macbook", "명령", "한 번만")
    shutil.copytree(macbook.paths.state, macmini.paths.state)
    assert (macmini.ok("recv"), macmini.one("status", "--json")["untaken"]) == ("", 0)
    assert "Asked macbook" in macmini.ok("cancel", order)
    assert macbook.take()["id"] == order


def test_a_message_that_is_set_aside_is_not_delivered_until_it_is_read(macbook, wsl):
    def refuse(rt, envelope):
        raise RelayError("it is from the future.")

    lane = Lane(macbook, wsl)
    lane.boot(wsl, {"message": Handler(refuse)})
    order = macbook.ok(*S, "새 형식")
    lane.carry()
    found = shown(macbook, order)
    assert (found["detail"], found["delivered_at"]) == ("sent", None)
    assert "from the future" in macbook.ok("show", order)
    assert "wsl could not read" in macbook.ok("notify", "recent")

    lane.boot(wsl, HANDLERS)
    lane.ends["wsl"].reconsider()
    assert wsl.take()["id"] == order
    lane.carry()
    assert (macbook.status_of(order), shown(macbook, order)["stuck"]) == ("WAITING taken", None)


def test_confirm_fails_for_a_message_that_the_destination_sets_aside(macbook, wsl, linked):
    wsl.rt.db.execute(
        "CREATE TRIGGER unreadable BEFORE INSERT ON messages BEGIN SELECT RAISE(ABORT, 'no'); END"
    )
    assert "could not read it" in macbook.fails(*S, "빌드", "--confirm", 60, code=124)


def test_a_refused_cancel_and_a_hooks_trouble_show_on_both_devices(macbook, wsl):
    lane = Lane(macbook, wsl)
    order = macbook.ok(*S, "빌드")
    lane.carry()
    with readers.Claimant(wsl.rt, "hook") as hook:
        hook.claim_next(Selection())
        assert "has taken it" in wsl.fails("cancel", order)
        assert events(wsl, order)[-1].startswith("cancel refused")
        macbook.ok("cancel", order)
        lane.carry()
        assert events(macbook, order)[-1].startswith("cancel refused")
    report_trouble(wsl.rt, order, "hook 1 timed out 4 times")
    lane.carry()
    for machine in (macbook, wsl):
        assert "waiting: hook 1 timed out 4 times" in machine.ok("show", order)


def test_a_message_for_a_removed_device_is_cancelled_at_once(macbook, wsl, telegram):
    macbook.configure('[devices.nas]\nemoji = "💾"')
    macbook.set(TELEGRAM_BOT_TOKEN_NAS=telegram.add_bot("nas").token)
    order = macbook.ok("send", "macbook", "nas", "명령", "백업")
    Lane(macbook).ends["macbook"].pack("nas")
    macbook.configure("")
    assert "no longer a device" in shown(macbook, order)["stuck"]
    assert macbook.ok("cancel", order).startswith("Cancelled")


def test_a_send_behind_a_queued_file_warns(macbook):
    (macbook.home / "a").write_text("a")
    queued = macbook.ok(*S, "첨부", "--queue", "--file", "a")
    assert f"waits behind {queued}" in macbook.run(*S, "다음").stderr
    assert "waits behind" not in macbook.run("send", "macbook", "macmini", "알림", "딴 곳").stderr


def test_an_env_file_in_the_shell_may_not_route_differently_from_the_daemon(macbook, telegram):
    ours = f"TELEGRAM_BOT_TOKEN_WSL={telegram.bots['wsl'].token}"
    macbook.set(TELEGRAM_BOT_TOKEN_WSL="")
    macbook.configure('env_file = "~/daemon.env"')
    (macbook.home / "daemon.env").write_text(ours)
    (macbook.home / "same.env").write_text(ours)
    (macbook.home / "other.env").write_text(
        f"TELEGRAM_BOT_TOKEN_WSL={telegram.bots['macmini'].token}"
    )
    macbook.start()
    macbook.env["RELAY_ENV_FILE"] = "~/other.env"
    refused = macbook.shell(*S, "어디로")
    assert refused.returncode == 1
    assert "RELAY_ENV_FILE (from the environment) would route" in refused.stderr
    macbook.env["RELAY_ENV_FILE"] = "~/same.env"
    macbook.ok(*S, "여기로")
    assert (len(telegram.lines("wsl")), telegram.lines("macmini")) == (1, [])


def test_a_file_that_stalls_gives_way_is_reported_and_still_arrives(
    macbook, wsl, macmini, telegram
):
    lane = Lane(macbook, wsl, macmini)
    for machine in (macbook, macmini):
        (machine.home / "f").write_text(machine.name)
    slow, behind = macbook.ok(*S, "느림", "--file", "f"), macbook.ok(*S, "다음")
    lane.carry()
    # No mailbox is pinned yet, so the first download is that file's.
    telegram.fail(Fault.stall(), "download", bot="wsl", times=1)
    wsl.start()
    eventually(lambda: telegram.count("download", "wsl"))
    assert f"behind {slow}" in shown(wsl, behind)["stuck"]

    other = macmini.ok("send", "macmini", "wsl", "명령", "급함", "--file", "f")
    macmini.start()
    assert wsl.take()["id"] == other

    telegram.clock_offset = 10 * HOLD_SECONDS
    assert wsl.take()["id"] == behind
    macbook.start()
    eventually(lambda: "still trying to fetch" in shown(macbook, slow)["stuck"])

    telegram.heal()
    [path] = wsl.take()["files"]
    assert Path(path).read_text() == "macbook"


def test_the_sender_hears_of_a_file_that_is_gone_for_good(macbook, wsl, telegram):
    lane = Lane(macbook, wsl)
    (macbook.home / "f").write_text("x")
    order = macbook.ok(*S, "첨부", "--file", "f")
    lane.carry()
    telegram.fail(Fault.refuse(400, "Bad Request: wrong file_id"), "getFile", bot="wsl", times=1)
    wsl.start()
    assert wsl.take()["files"] == []
    wsl.kill()
    lane.carry()
    assert "f could not be fetched" in shown(macbook, order)["error"]
