"""The limit on hops, and the pause."""

from itertools import cycle, pairwise

from relay.features.messages.receiving import untaken
from relay.features.messages.receiving.untaken import Selection
from relay.sandbox.machine import eventually
from tests.features.messages.lane import Lane, inside, shown


def is_woken(machine):
    return untaken.next_untaken(machine.rt, Selection(waking=True)) is not None


def pass_on(lane, ring):
    """Let each device hand the next a message while it handles one. Return how many did."""
    for count, (here, there) in enumerate(pairwise(cycle(ring))):
        if count > 20 or not (got := here.rows("recv", "--json")):
            return count
        with inside(here, handling=got[0]["id"]):
            here.ok("send", "--again", here.name, there.name, "알림", "또")
        lane.carry(here, there)
    return None


def test_a_loop_through_three_devices_is_held_until_the_owner_resumes(macbook, wsl, macmini):
    for machine in (macbook, wsl, macmini):
        machine.set(RELAY_MAX_HOPS=4)
    lane = Lane(macbook, wsl, macmini)
    macbook.ok("send", "macmini", "macbook", "알림", "시작")
    assert pass_on(lane, [macbook, wsl, macmini]) == 5

    held = wsl.one("history", "--limit", 1, "--json")["id"]
    assert "the brake holds it" in shown(wsl, held)["stuck"]
    assert "! brake: it holds 1" in macmini.ok("status")
    [alert] = macmini.rows("notify", "recent", "--json")
    assert "/resume" in alert["body"]

    for who in {"agent": "api"}, {"handling": held}:
        with inside(macbook, **who):
            assert "only the owner" in macbook.fails("resume")
    macbook.ok("resume")
    lane.carry()
    assert pass_on(lane, [macmini, macbook, wsl]) == 5


def test_a_sleeper_hears_of_a_pause_from_whichever_peer_it_reads_first(macbook, wsl, macmini):
    lane = Lane(macbook, wsl, macmini)
    macbook.ok("send", "macbook", "wsl", "명령", "자는 동안")
    macmini.ok("pause")
    lane.carry(macmini, macbook)
    lane.carry(macbook, wsl)
    assert not is_woken(wsl)
    assert wsl.one("status", "--json")["paused"] is True
    assert "paused" in shown(wsl, wsl.one("recv", "--peek", "--json")["id"])["stuck"]

    macbook.ok("resume")
    lane.carry(macbook, wsl)
    lane.carry()  # macmini's own word of the pause comes last, and is out of date.
    assert is_woken(wsl)
    assert macmini.one("status", "--json")["paused"] is False


def test_the_owner_pauses_stops_and_resumes_from_the_chat(wsl, telegram):
    order = wsl.ok("send", "macbook", "wsl", "명령", "빌드")
    wsl.start()
    eventually(lambda: telegram.count("getUpdates", "wsl"))
    for typed, answer in [
        ("/pause", "Paused"),
        ("/status", "no hook runs. /resume"),
        (f"/stop_{order}", "Cancelled."),
        ("/resume", "Resumed"),
    ]:
        telegram.say("wsl", typed)
        eventually(lambda answer=answer: telegram.find("wsl", answer))
    assert wsl.one("status", "--json")["paused"] is False
