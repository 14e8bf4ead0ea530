"""Board commands in processes of their own, which can race, and die at a chosen step."""

import io
import os
import shutil
import signal
import sys

from relay.app import FEATURES
from relay.faces.cli import root as app
from relay.faces.cli.console import StreamConsole
from relay.faces.cli.session import Session
from relay.features.board.commands import board
from relay.runtime import Runtime
from tests.crashing import countdown, exit_code
from tests.machines import FORKS

_STEPS = ("open", "os.rename", "os.remove", "os.mkdir")


def race(root, commands):
    """Start all the commands at one moment, and return the exit code and errors of each."""
    return _in_a_clean_process(_race, str(root), commands)


def kill_at_every_step(template, copies, command):
    """Run a command on copy after copy of a board, killing it one step later each time."""
    return _in_a_clean_process(_kill_at_every_step, str(template), copies, command)


def _in_a_clean_process(function, *arguments):
    # The tests' own process has threads, so it must not fork.
    with FORKS.Pool(1) as pool:
        return pool.apply(function, arguments)


def _run(root, command):
    errors = io.BytesIO()
    session = Session.begin(
        Runtime(FEATURES, {"HOME": root}),
        StreamConsole(io.BytesIO(b"x" * 100), io.BytesIO(), errors),
    )
    return app.run(board, ["--dir", root, *command.split()], session), errors.getvalue()


def _race(root, commands):
    gate, opener = os.pipe()
    children = []
    for command in commands:
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            os.close(opener)
            os.read(gate, 1)
            code, errors = _run(root, command)
            os.write(writer, errors)
            os._exit(code)
        os.close(writer)
        children.append((pid, reader))
    os.close(opener)
    return [(exit_code(pid), os.read(reader, 1 << 16).decode()) for pid, reader in children]


def _kill_at_every_step(template, copies, command):
    killed = []
    while True:
        root = str(shutil.copytree(template, copies / str(len(killed))))
        if (pid := os.fork()) == 0:
            _before_each_step(root, countdown(len(killed) + 1))
            os._exit(_run(root, command)[0])
        if (code := exit_code(pid)) != -signal.SIGKILL:
            assert code == 0
            return killed
        killed.append(root)


def _before_each_step(root, step):
    def watch(event, arguments):
        if event in _STEPS and str(arguments[0]).startswith(root):
            step()

    sys.addaudithook(watch)
