"""A disk that fills at the worst moment."""

import json
import os
import resource
import sys
from contextlib import closing, contextmanager

import pytest

from relay.app import FEATURES
from relay.features.messages.sending import sender
from relay.protocol.header import MessageType
from relay.protocol.times import HOUR
from relay.runtime import Runtime
from relay.settings.routing import bot_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")

S = ("send", "macbook", "wsl", "명령")


@contextmanager
def full_disk(pid):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)


def test_a_message_that_was_printed_as_the_disk_filled_does_not_come_again(wsl):
    wsl.start()
    # It is more than a pipe holds, so the reader is still printing when the disk fills.
    order = wsl.ok(*S, "-", stdin="가" * 100_000)
    reader = wsl.spawn("recv", "--json")
    start = reader.stdout.read(1)
    with full_disk(wsl.daemon.pid):
        assert json.loads(start + reader.stdout.read())["id"] == order
        code = reader.wait()
    reader.communicate()
    assert "has taken it" in wsl.fails("cancel", order)
    assert (wsl.ok("recv"), code) == ("", 0)
    assert wsl.status_of(order) == "WAITING taken"
    assert not list(wsl.paths.state.glob("taken-*"))


def test_reporting_on_a_send_that_was_accepted_needs_no_room(macbook):
    macbook.ok(*S, "곧 만료", "--deadline", "1m")
    draft = sender.Draft("macbook", "wsl", MessageType.NOTICE, "보냄")
    sender.send(macbook.rt, draft)
    macbook.rt.clock.correct(HOUR)  # Now there is upkeep to do, which would have to write.
    # The launcher runs the same draft again if its daemon dies before it has answered.
    with full_disk(os.getpid()):
        again = sender.send(macbook.rt, draft)
    assert (again.id, again.status.detail) == (draft.id, "sent")


def test_a_time_that_was_learned_on_a_full_disk_reaches_other_processes_later(macbook, telegram):
    poster, bot = macbook.rt.poster, bot_of("macbook", macbook.rt.settings)
    telegram.clock_offset = 6 * HOUR
    with full_disk(os.getpid()):
        poster.call(bot, "getMe")
    poster.call(bot, "getMe")
    with closing(Runtime(FEATURES, macbook.env)) as other:
        assert other.clock.offset == pytest.approx(6 * HOUR, abs=30)


def test_a_disk_that_fills_during_a_wait_does_not_call_the_send_failed(macbook):
    macbook.start()
    caller = macbook.spawn(*S, "기다림", "--wait", 60, "--deadline", "1h")
    order = caller.stdout.readline().decode().strip()
    with full_disk(caller.pid):
        # The caller goes on by itself, and has an expiry to record.
        with macbook.frozen():
            macbook.rt.db.execute("UPDATE messages SET expires_at = 1")
            macbook.kill()
        error = caller.stderr.read()
    caller.communicate()
    assert (caller.returncode, f"{order} was sent" in error.decode()) == (124, True), error
