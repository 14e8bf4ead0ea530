"""`relay --on DEVICE`."""

from contextlib import closing

import pytest

from relay.app import FEATURES
from relay.features.status.operations import status
from relay.operations.calls import Call
from relay.operations.context import Context
from relay.operations.models import Nothing
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.sandbox.machine import eventually
from relay.sync import outbox
from relay.sync.envelopes import Envelope

ON = ("--on", "wsl")


@pytest.fixture
def linked(macbook, wsl):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    wsl.start()
    macbook.start()


def ask_by_hand(machine, body):
    """Make a call that the command line would never make, and return the answer's JSON."""
    db, call = machine.rt.db, new_id()
    db.insert("calls", {"id": call, "peer": "wsl", "stage": "asked", "deadline": 1e10})
    outbox.enqueue(db, Envelope("wsl", "call", call, body))
    return eventually(lambda: db.value("SELECT body FROM calls WHERE id = ?", (call,)))


def test_output_and_exit_code_come_back_and_no_line_is_posted(macbook, wsl, telegram, linked):
    wsl.ok("send", "wsl", "macmini", "알림", "저쪽 기록")
    assert macbook.one(*ON, "status", "--json")["device"] == "wsl"
    assert macbook.ok(*ON, "history") == wsl.ok("history")
    mistake = ("history", "--before", "ffff")
    assert macbook.fails(*ON, *mistake) == wsl.fails(*mistake)
    assert telegram.lines("wsl") == telegram.lines("macbook") == []


@pytest.mark.parametrize("command", [("send", "mac", "wsl", "알림", "x"), ("init",), ("recv",)])
def test_other_commands_do_not_go(macbook, command):
    assert "--on works only with" in macbook.fails(*ON, *command, code=2)


def test_it_needs_a_daemon_here(macbook):
    assert "needs this device's daemon" in macbook.fails(*ON, "status")


def test_a_call_that_was_given_up_never_runs(macbook, wsl, telegram):
    macbook.start()
    eventually(lambda: telegram.pinned("macbook"))
    error = macbook.fails(
        "--timeout", 3, *ON, "board", "run-create", "--objective", "늦음", code=124
    )
    assert "outcome is unknown" in error
    macbook.kill()
    wsl.start()
    eventually(lambda: wsl.one("status", "--json")["peers"][0]["last_seen"])
    eventually(lambda: not wsl.rt.db.value("SELECT 1 FROM calls WHERE stage != 'done'"))
    assert not list(wsl.home.rglob("RUN.md"))


def test_the_far_side_refuses_what_a_call_must_not_do(macbook, wsl, telegram, linked):
    send = {"from": "wsl", "to": "wsl", "type": "명령", "text": "x"}
    for operation, request, said in [
        ("messages.send", send, "cannot run on another device"),
        ("web.token", {}, "cannot run on another device"),
        ("jobs.run_job", {"name": "gc"}, "cannot run on another device"),
        ("inbox.new_topic", {"name": "x"}, "cannot run on another device"),
        ("board.overview", {"dir": "elsewhere"}, "cannot set dir"),
        ("os.system", {}, "has no 'os.system'"),
        ("base.find_operation", {}, "has no"),
        ("messages.history", {"limit": "many"}, "limit: "),
        ("status.status", {"extra": 1}, "extra: "),
    ]:
        call = Call(operation=operation, request=request, deadline=1e10)
        assert said in ask_by_hand(macbook, call.model_dump())
    assert "malformed" in ask_by_hand(macbook, {"operation": 7})
    assert (wsl.rows("history", "--json"), telegram.count("sendMessage")) == ([], 0)


def test_no_secret_of_the_far_side_comes_back(macbook, wsl):
    wsl.set(WHOOING_API_KEY="__whooing-key")
    wsl.configure('[board]\ndir = "~/Dropbox __whooing-key"\n')
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    wsl.start()
    macbook.start()
    said = macbook.fails(*ON, "board", "show", "__whooing-key")
    assert "synced folder (Dropbox <secret>)" in said
    assert "item <secret> does not exist" in said


def test_the_status_that_a_daemon_makes_for_others_holds_no_secret(wsl, telegram):
    with closing(Runtime(FEATURES, wsl.env, in_daemon=True)) as rt:
        rt.health.failed("http", f"it failed with {telegram.bots['wsl'].token}")
        assert status(Context(rt), Nothing()).parts["http"].problem == "it failed with <token>"
