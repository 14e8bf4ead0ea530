"""Many callers who wait at once."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil

from relay import __version__, frames
from relay.protocol.ids import new_id
from relay.sandbox.machine import eventually

SENDERS = 200


def begin(machine, *words):
    """Speak as a launcher does, without the cost of two hundred interpreters."""
    connection = frames.connect(str(machine.paths.state), 120)
    fields = (__version__, new_id(), repr(time.time()), "000", str(len(words)), *words)
    frames.write_frame(connection, frames.CALL, b"\0".join(map(os.fsencode, fields)))
    assert frames.read_frame(connection)[0] == frames.ACCEPTED
    frames.write_frame(connection, frames.GO)
    return connection


def printed(connection):
    kind, payload = frames.read_frame(connection)
    if kind == frames.OUTPUT:
        frames.write_frame(connection, frames.WRITTEN)
    assert kind in (frames.NOTICE, frames.OUTPUT), payload
    return payload.partition(b"\n")[2].decode().strip()


def test_two_hundred_waiting_senders_hold_no_threads_and_all_get_their_results(wsl):
    wsl.start()
    with ExitStack() as stack:
        words = ("send", "--wait", "10m", "wsl", "wsl", "명령")
        callers = [
            stack.enter_context(closing(begin(wsl, *words, f"#{n}"))) for n in range(SENDERS)
        ]
        orders = [printed(caller) for caller in callers]
        assert psutil.Process(wsl.daemon.pid).num_threads() < SENDERS * 2 // 3

        def answer(caller, order):
            with closing(begin(wsl, "reply", order, f"done {order}")) as replier:
                printed(replier)
            assert printed(caller) == f"done {order}"
            return frames.read_frame(caller)

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(answer, callers, orders)) == [(frames.EXIT, b"0")] * SENDERS


def test_a_waiter_that_leaves_is_dropped_before_its_time_is_up(wsl):
    wsl.start()
    locks = wsl.paths.locks
    with closing(begin(wsl, "recv", "--wait", "1h")):
        eventually(lambda: list(locks.glob(f"{frames.READER_LOCK}*")))
    eventually(lambda: not list(locks.glob(f"{frames.READER_LOCK}*")))
