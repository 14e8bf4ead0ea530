"""A kill just before, and just after, each commit between "recorded" and "acknowledged"."""

import itertools

import pytest

from relay.sandbox.machine import eventually
from tests.crashing import Fuse

S = ("send", "macbook", "wsl", "명령")


def is_acknowledged(machine):
    return not machine.rt.db.value("SELECT count(*) FROM outbox")


def test_a_sender_with_no_daemon_leaves_each_message_either_sent_or_failed(macbook, wsl, telegram):
    fuse = Fuse(macbook)
    for step in itertools.count(1):
        macbook.ok("status")  # Recovery has commits too, which are not the next send's steps.
        fuse.light(step)
        if macbook.fork(*S, step).wait() == 0:
            break
    history = macbook.rows("history", "--json")[::-1]
    assert [m["detail"] for m in history] == ["uncertain", "uncertain", "sent", "sent"]
    assert len(telegram.lines("wsl")) == len(set(telegram.lines("wsl"))) == 3

    fuse.light(10**6)
    macbook.start()
    wsl.start()
    assert [wsl.take()["id"] for _ in range(2)] == [m["id"] for m in history[2:]]
    assert wsl.ok("recv") == ""


@pytest.mark.parametrize("side", ["macbook", "wsl"])
def test_a_daemon_that_dies_at_any_step_keeps_the_callers_promise(macbook, wsl, telegram, side):
    victim, promised = {"macbook": macbook, "wsl": wsl}[side], []
    fuse = Fuse(victim)
    for step in itertools.count(1):
        for machine in (macbook, wsl):
            machine.set(RELAY_LISTEN="false")
            machine.kill()  # A fresh daemon has its whole allowance of edits.
        for machine in (macbook, wsl):
            machine.start()
        eventually(lambda: has_met(macbook, wsl))
        fuse.light(step)
        done = macbook.shell(*S, step)
        assert done.returncode in (0, 1), done
        promised += [str(step)] * (done.returncode == 0)
        eventually(lambda: fuse.has_blown() or is_acknowledged(macbook))
        if not fuse.has_blown():
            break

    fuse.light(10**6)
    assert step > 3
    assert [message["text"] for message in wsl.rows("recv", "--all", "--json")] == promised
    assert len(telegram.lines("wsl")) == len(set(telegram.lines("wsl")))


def has_met(*machines):
    """Whether both have written their mailboxes since they started, and nothing is on its way."""
    statuses = [machine.one("status", "--json") for machine in machines]
    return all(s["parts"].get("mailbox", {}).get("last_success") for s in statuses) and all(
        map(is_acknowledged, machines)
    )
