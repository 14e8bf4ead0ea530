"""The push lane and the direct lane, between real daemons."""

import base64
import errno
import os
from urllib.error import HTTPError
from urllib.request import urlopen

import aiohttp
import pytest

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from relay.sync.direct import advice_for
from tests.cable import Cable

S = ("send", "macbook", "wsl", "명령")


def peer(machine):
    return machine.one("status", "--json")["peers"][0]


def pushes(telegram):
    return [c for c in telegram.calls() if str(c.params.get("chat_id", "")).startswith("@")]


def round_trip(macbook, wsl, text, *options):
    order = macbook.ok(*S, text, *options)
    assert wsl.take()["text"] == text
    wsl.ok("reply", order, "끝", *options)
    return macbook.ok("wait", order, "--wait", 60)


@pytest.fixture
def listening(macbook, wsl, telegram):
    """Both listen, and each knows that of the other."""
    for machine in (macbook, wsl):
        telegram.bots[machine.name].bot_to_bot = True
        machine.start()
    eventually(lambda: peer(macbook)["listens"] and peer(wsl)["listens"])


@pytest.fixture
def behind_nat(macbook, wsl):
    """Only wsl can open a connection."""
    wsl.set(RELAY_DEVICES__MACBOOK__URL=macbook.url)


def test_pushes_carry_small_and_large_messages_with_the_mailbox_down(
    macbook, wsl, telegram, listening
):
    telegram.fail(Fault.refuse(400, "Bad Request: no more"), "getChat")
    for text in ("짧게", base64.b64encode(os.urandom(9000)).decode()):
        assert round_trip(macbook, wsl, text) == "끝"
    assert peer(macbook)["lane"] == peer(wsl)["lane"] == "push"
    eventually(lambda: peer(macbook)["backlog"] == peer(wsl)["backlog"] == 0)
    assert len(pushes(telegram)) <= 16


def test_nothing_is_pushed_to_a_peer_that_does_not_listen(macbook, wsl, telegram):
    wsl.set(RELAY_LISTEN="false")
    for machine in (macbook, wsl):
        telegram.bots[machine.name].bot_to_bot = True
        machine.start()
    assert round_trip(macbook, wsl, "우편함으로") == "끝"
    assert not [call for call in pushes(telegram) if call.bot == "macbook"]


def test_a_switch_that_is_off_is_tried_once_and_named(macbook, wsl, telegram, listening):
    telegram.bots["wsl"].bot_to_bot = False
    for text in ("하나", "둘"):
        assert round_trip(macbook, wsl, text) == "끝"
    eventually(lambda: "bot-to-bot mode" in macbook.ok("status"))
    assert len([call for call in pushes(telegram) if call.bot == "macbook"]) == 1


def test_a_bot_message_that_does_not_open_gets_no_answer(macbook, wsl, telegram, listening):
    token, username = telegram.bots["macbook"].token, telegram.bots["wsl"].username
    for text in ("hello", "relay:AAAA", "/status"):
        urlopen(f"{telegram.url}/bot{token}/sendMessage?chat_id=@{username}&text={text}").close()
    telegram.say("wsl", "사람")
    assert wsl.take()["text"] == "사람"
    assert telegram.lines("wsl", telegram.bots["macbook"].id) == []


def test_one_reachable_side_serves_both_with_telegram_down(macbook, wsl, telegram, behind_nat):
    with telegram.offline():
        macbook.start()
        wsl.start()
        assert round_trip(macbook, wsl, "직통", "--queue") == "끝"
        assert peer(macbook)["lane"] == peer(wsl)["lane"] == "direct"
    eventually(lambda: telegram.lines("wsl") == ["[🍎→🪟] [명령] 직통"])


@pytest.mark.parametrize("how", ["cut", "frozen"])
def test_the_mailbox_takes_over_when_the_direct_lane_breaks_mid_conversation(macbook, wsl, how):
    with Cable(macbook.port) as cable:
        wsl.set(RELAY_DEVICES__MACBOOK__URL=cable.url)
        macbook.start()
        wsl.start()
        eventually(lambda: peer(macbook)["lane"] == "direct")
        for number in range(12):
            if number == 6:
                cable.cut() if how == "cut" else cable.freeze()
            macbook.ok(*S, number)
            wsl.ok("send", "wsl", "macbook", "알림", number)
        for machine in (macbook, wsl):
            assert [machine.take()["text"] for _ in range(12)] == [str(n) for n in range(12)]
            assert peer(machine)["lane"] == "mailbox"
            assert machine.ok("recv") == ""


def test_a_malformed_parcel_gets_an_error_and_changes_nothing(macbook, wsl, behind_nat):
    macbook.start()
    eventually(lambda: macbook.one("status", "--json")["parts"].get("http"))
    with pytest.raises(HTTPError) as refusal:
        urlopen(f"{macbook.url}/parcel", b"RLY\x01\x03wsl\x07macbook" + bytes(80))
    assert (refusal.value.code, b"other tokens" in refusal.value.read()) == (400, True)
    assert peer(macbook)["last_seen"] is None


def test_a_mac_that_has_no_route_is_told_of_the_local_network_permission():
    denied = aiohttp.ClientConnectorError(None, OSError(errno.EHOSTUNREACH, "No route to host"))
    assert "Local Network" in advice_for(denied, "wsl", "darwin")
    assert "Local Network" not in advice_for(denied, "wsl", "linux")
    assert "Local Network" not in advice_for(TimeoutError(), "wsl", "darwin")
