"""A process that runs settlements, each in a child that dies by SIGKILL at a chosen step."""

import os
import sys
from datetime import date

import relay.features.finance.whooing_ledger  # noqa: F401 (loaded once, not in every child)
from relay.app import FEATURES
from relay.features.finance.jobs import scheduled_settlement
from relay.runtime import Runtime
from tests.crashing import countdown, exit_code

DAY = date(2025, 7, 1)
_EFFECTS = ("link", "rename", "replace", "unlink", "sendall", "execute")


def serve(pipe, environ):
    """Answer each step number with the exit code of a settlement that was killed there."""
    while steps := pipe.recv():
        if not (child := os.fork()):
            sys.setprofile(_at_each_step(countdown(steps)))
            scheduled_settlement(Runtime(FEATURES, environ), DAY)
            os._exit(0)
        pipe.send(exit_code(child))


def _at_each_step(step):
    def watch(frame, event, function):
        if event == "c_return" and function.__name__ in _EFFECTS and _is_step(frame, function):
            step()

    return watch


def _is_step(frame, function):
    """A step has just ended: a file was placed or removed, a request left, or a commit was made."""
    if function.__name__ == "execute":
        return frame.f_code.co_name == "transaction" and not function.__self__.in_transaction
    if function.__name__ == "sendall":
        return frame.f_back.f_locals.get("chunk") is not None  # The body, and not the head.
    return function.__module__ == "posix" and frame.f_code.co_name != "release"
