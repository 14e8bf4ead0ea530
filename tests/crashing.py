"""Makes a process die by SIGKILL at a chosen step.

For a `Fuse`, a step is the moment just before a commit or just after one. Other tests choose their
own steps, and count them with `countdown`.
"""

import itertools
import os
import signal
import threading
from pathlib import Path

import apsw

VARIABLE = "TEST_FUSE"


def countdown(steps):
    """Return a function that kills this process on its call number `steps`."""
    calls = itertools.count(1)

    def step():
        if next(calls) == steps:
            os.kill(os.getpid(), signal.SIGKILL)

    return step


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


class Fuse:
    """Every process that a machine forks from now on watches this fuse."""

    def __init__(self, machine):
        self._path = machine.home / "fuse"
        machine.env[VARIABLE] = str(self._path)

    def light(self, steps):
        staged = self._path.with_suffix(".new")
        staged.write_text(str(steps))
        staged.rename(self._path)

    def has_blown(self):
        return not self._path.exists()


def watch_fuse():
    if VARIABLE not in os.environ:
        return
    path, lock = Path(os.environ[VARIABLE]), threading.Lock()

    def step(*_):
        with lock:
            if path.exists():
                if (left := int(path.read_text()) - 1) == 0:
                    path.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
                path.write_text(str(left))
        return 0

    def hook(connection):
        connection.set_commit_hook(step)
        connection.set_wal_hook(step)

    apsw.connection_hooks.append(hook)
