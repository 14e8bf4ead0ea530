"""Wall clocks that the run can move, shared by all its processes through one small file.

True time, which is Telegram's, is the host's plus the days that have been skipped. Each machine's
clock is off from that by a skew of its own.
"""

import mmap
import os
import threading
import time
from contextlib import contextmanager

NAMES = ("macbook", "wsl", "macmini", "pi")
VARIABLE = "TEST_CLOCK"

_host_time = time.time
_thread = threading.local()
# The seconds skipped, and then each machine's skew.
_dials = [0.0] * (1 + len(NAMES))
_machine = None


def install():
    """Replace `time.time`. This must come before relay's imports, some of which bind it."""
    time.time = _machine_time


def create(path):
    path.write_bytes(bytes(8 * len(_dials)))
    _share(path)


def join(environ):
    """Put this whole process on the clock of the machine that `environ` belongs to."""
    global _machine
    _machine, _, path = environ[VARIABLE].partition(":")
    _share(path)


@contextmanager
def on_machine(name):
    """Put the calling thread on one machine's clock."""
    _thread.machine = name
    try:
        yield
    finally:
        _thread.machine = None


def true_time():
    return _host_time() + _dials[0]


def skip(seconds):
    _dials[0] += seconds


def skew_of(name):
    return _dials[1 + NAMES.index(name)]


def set_skew(name, seconds):
    _dials[1 + NAMES.index(name)] = seconds


def _machine_time():
    name = getattr(_thread, "machine", None) or _machine
    return true_time() + (skew_of(name) if name else 0)


def _share(path):
    global _dials
    descriptor = os.open(path, os.O_RDWR)
    _dials = memoryview(mmap.mmap(descriptor, 0)).cast("d")
    os.close(descriptor)
