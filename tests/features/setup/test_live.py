"""`relay doctor --live`: what it proves, what it says when an assumption fails, what it leaves."""

import signal

import pytest

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from tests.features.setup.checking import Terminal, diagnose, failures, publish

STEPS = ("post macbook", "post wsl", "document", "pin", "edit", "download", "read back", "tidy up")
NO = Fault.refuse(400, "Bad Request: not any more")


def live(machine, seconds=60):
    return diagnose(machine, "--live", "--wait", seconds)


def left_behind(telegram):
    return [message for name in telegram.bots for message in telegram.messages(name)]


def peer(machine):
    return machine.one("status", "--json")["peers"][0]


@pytest.fixture
def pair(macbook, wsl, telegram):
    """Starts both, and waits until each knows whether the other listens."""

    def start(*listening):
        for machine in (macbook, wsl):
            machine.set(RELAY_LISTEN=machine in listening, TELEGRAM_BOT_TOKEN_MACMINI="")
        publish(telegram, macbook, wsl)
        for one, other in ((macbook, wsl), (wsl, macbook)):
            eventually(lambda one=one: peer(one)["last_seen"])
            if other in listening:
                eventually(lambda one=one: peer(one)["listens"])

    return start


def test_with_no_daemon_each_step_is_tried_silently_and_removed(macbook, telegram):
    owners_pin = telegram.say("macbook", "mine", pin=True)
    checks = live(macbook)
    assert all(checks[step].startswith("ok") for step in STEPS)
    assert checks["lanes wsl"].startswith("skip")
    assert [message.id for message in left_behind(telegram)] == [owners_pin]
    assert telegram.pinned("macbook").id == owners_pin
    posts = [call for call in telegram.calls() if call.method.startswith(("send", "pin"))]
    assert all(call.params["disable_notification"] in (True, "true") for call in posts)


def test_topics_are_tried_if_they_are_on_and_leave_the_mailbox_in_view(macbook, telegram):
    assert "Threads Settings" in live(macbook)["topics"]
    telegram.bots["macbook"].has_topics = True
    publish(telegram, macbook)
    macbook.stop()
    checks = live(macbook)
    steps = ("long formatting", "topics", "pin with topics", "deleted topics")
    assert [step for step in steps if not checks[step].startswith("ok")] == []
    assert "still shows the mailbox" in checks["pin with topics"]
    assert (telegram.topics("macbook"), left_behind(telegram)) == ({}, [telegram.pinned("macbook")])
    telegram.fail(NO, "createForumTopic")
    assert "Switch this bot's topics off" in live(macbook)["topics"]


@pytest.mark.parametrize(
    ("method", "step"),
    [
        ("sendDocument", "document"),
        ("pinChatMessage", "pin"),
        ("editMessageMedia", "edit"),
        ("getFile", "download"),
    ],
)
def test_a_failed_assumption_is_named_with_what_still_works(macbook, telegram, method, step):
    telegram.fail(NO, method)
    checks = live(macbook)
    assert failures(checks) == {step}
    assert "not any more" in checks[step]
    assert "Lines in the chat and notifications still work" in checks[step]
    assert left_behind(telegram) == []


def test_a_blocked_bot_fails_alone(macbook, telegram):
    telegram.bots["wsl"].blocked = True
    checks = live(macbook)
    assert "unblock it" in checks["post wsl"]
    assert checks["read back"].startswith("ok")


def test_a_short_flood_wait_is_sat_out_and_a_lost_answer_is_owned_up_to(macbook, telegram):
    telegram.fail(Fault.flood(1), "editMessageMedia", times=1)
    telegram.fail(Fault.lost_answer(), "sendMessage", "wsl")
    checks = live(macbook)
    assert failures(checks) == {"post wsl"}
    assert checks["tidy up"].startswith("warn")
    assert len(left_behind(telegram)) == 1


def test_ctrl_c_still_tidies_up(macbook, telegram):
    telegram.fail(Fault.stall(), "editMessageMedia")
    doctor = macbook.spawn("doctor", "--live")
    eventually(lambda: telegram.count("editMessageMedia"))
    assert "another `relay doctor --live`" in macbook.fails("doctor", "--live")
    doctor.send_signal(signal.SIGINT)
    doctor.communicate()
    assert (doctor.returncode, left_behind(telegram)) == (130, [])


def test_the_person_is_asked_whether_the_phone_buzzed(macbook):
    terminal = Terminal(macbook, "doctor", "--live")
    terminal.answer("Did your phone buzz", "y")
    assert terminal.finish() == 0
    assert "Mute the bots' private chats" in terminal.screen


def test_a_stopped_daemons_mailbox_is_never_covered(macbook, telegram):
    publish(telegram, macbook)
    macbook.stop()
    mailbox = telegram.pinned("macbook")
    checks = live(macbook)
    assert (failures(checks), checks["read back"][:4]) == (set(), "skip")
    assert (telegram.count("pinChatMessage"), left_behind(telegram)) == (1, [mailbox])


@pytest.mark.parametrize("caller", ["macbook", "wsl"])
def test_each_lane_is_timed_and_the_mailboxes_stay(macbook, wsl, telegram, pair, caller):
    calling, called = (macbook, wsl) if caller == "macbook" else (wsl, macbook)
    calling.set(**{f"RELAY_DEVICES__{called.name.upper()}__URL": called.url})
    for bot in telegram.bots.values():
        bot.bot_to_bot = True
    pair(macbook, wsl)
    eventually(lambda: peer(called)["lane"] == "direct")
    mailboxes = [message.id for message in left_behind(telegram)]
    checks = live(macbook)
    for lane in ("mailbox", "push", "direct"):
        assert checks[f"{lane} lane wsl"] == "ok: there and back "
    assert all(checks[step].startswith("ok") for step in STEPS)
    assert [message.id for message in left_behind(telegram)] == mailboxes
    assert telegram.count("pinChatMessage") == 2
    assert wsl.ok("recv") == macbook.ok("recv") == ""


def test_a_fast_lane_does_not_vouch_for_a_broken_mailbox(macbook, wsl, telegram, pair):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    pair()
    eventually(lambda: peer(macbook)["lane"] == "direct")
    telegram.fail(NO, "editMessageMedia", "wsl")
    checks = live(macbook, 6)
    assert checks["mailbox lane wsl"].startswith("fail")
    assert "Messages still travel by the direct lane" in checks["mailbox lane wsl"]
    assert checks["push lane wsl"].startswith("skip")


def test_bot_to_bot_mode_is_noticed_as_soon_as_it_is_switched_on(macbook, wsl, telegram, pair):
    pair(wsl)
    checks = live(macbook)
    assert checks["push lane wsl"].startswith("warn")
    assert "still travel by the mailbox lane. In @BotFather" in checks["push lane wsl"]
    for bot in telegram.bots.values():
        bot.bot_to_bot = True
    assert "back by the mailbox lane" in live(macbook)["push lane wsl"]


def test_a_peer_that_was_stopped_is_not_waited_for(macbook, wsl, pair):
    pair(wsl)
    wsl.stop()
    assert live(macbook)["lanes wsl"].startswith("skip")
