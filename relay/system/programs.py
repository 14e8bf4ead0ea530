"""Running the programs that users name: handlers, hooks, jobs and the balance command."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from relay.errors import RelayError
from relay.protocol.text import excerpt
from relay.settings.model import Settings

LARGEST_OUTPUT = 1 << 20
_LOOK_SECONDS = 0.05
_CHUNK = 1 << 16


class Stopped(RelayError):
    """The program was killed because its caller is stopping, so it neither worked nor failed."""


@dataclass(frozen=True)
class Finished:
    """How a program ended. `code` is negative if a signal ended it."""

    code: int
    stdout: bytes  # its first MiB
    stderr: bytes  # its last MiB, since the cause of a failure comes last
    truncated: bool  # whether stdout was cut
    redact: Callable[[str], str] = field(repr=False)

    def problem(self) -> str:
        """Describe a failure on one line: how it ended, and its last words, with no secret."""
        ended = f"exited {self.code}" if self.code >= 0 else f"was ended by signal {-self.code}"
        words = (self.stderr.strip() or self.stdout.strip()).decode(errors="replace")
        # Masked first: a secret that the cut had shortened would not be recognised.
        last = excerpt(" ".join(self.redact(words).splitlines()[-3:]), 600)
        return f"{ended}: {last}" if last else ended


def run_program(
    settings: Settings,
    environ: Mapping[str, str],
    command: Sequence[str],
    *,
    stdin: bytes = b"",
    timeout: float,
    cwd: Path | None = None,
    extra_env: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
) -> Finished:
    """Run an argument list with no shell and none of relay's secrets, by default in the home.

    Raise RelayError if it cannot start or outlasts `timeout`, and Stopped once `stop` is set. Both
    kill its whole process group. What it leaves running when it ends by itself is left alone.
    """
    name = excerpt(command[0], 200)
    program = str(settings.paths.home / command[0][2:]) if name.startswith("~/") else command[0]
    try:
        process = subprocess.Popen(
            [program, *command[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            cwd=cwd or settings.paths.home,
            env=_without_secrets(settings, environ) | dict(extra_env or {}),
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        raise RelayError(
            f"{name} could not start ({cause}). Give the program's full path and each argument "
            "as separate items of the list, and check that it is executable."
        ) from None
    with process, _Pipes(process, stdin) as pipes:
        deadline = time.monotonic() + timeout
        try:
            while process.poll() is None:
                if stop is not None and stop.is_set():
                    raise Stopped(f"{name} was killed, because relay is stopping.")
                if time.monotonic() > deadline:
                    raise RelayError(
                        f"{name} was killed after {timeout:g} s. Make it quicker, or raise its "
                        "timeout."
                    )
                pipes.pump(_LOOK_SECONDS)
        except BaseException:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        return pipes.finish(settings.redact)


def _without_secrets(settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if settings.redact(value) == value}


class _Pipes:
    """Feeds and drains a process without blocking, and keeps a bounded part of its output."""

    def __init__(self, process: subprocess.Popen[bytes], stdin: bytes) -> None:
        self._process, self._unsent = process, memoryview(stdin)
        self._out, self._err = bytearray(), bytearray()
        self._selector = selectors.DefaultSelector()
        for pipe in (process.stdin, process.stdout, process.stderr):
            assert pipe is not None
            os.set_blocking(pipe.fileno(), False)
            event = selectors.EVENT_WRITE if pipe is process.stdin else selectors.EVENT_READ
            self._selector.register(pipe, event, pipe)

    def __enter__(self) -> "_Pipes":
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()

    def pump(self, seconds: float) -> bool:
        """Move what is ready within `seconds`, and return whether anything was."""
        if not self._selector.get_map():
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            return False
        ready = self._selector.select(seconds)
        for key, _ in ready:
            is_input = key.data is self._process.stdin
            with suppress(BlockingIOError):
                if not (self._feed(key.fd) if is_input else self._drain(key.fd, key.data)):
                    self._selector.unregister(key.data)
                    key.data.close()
        return bool(ready)

    def finish(self, redact: Callable[[str], str]) -> Finished:
        """Take what the ended process left in its pipes. A child of its may keep them open."""
        for _ in range(LARGEST_OUTPUT // _CHUNK):
            if not self.pump(0):
                break
        out, cut = bytes(self._out[:LARGEST_OUTPUT]), len(self._out) > LARGEST_OUTPUT
        return Finished(self._process.returncode, out, bytes(self._err), cut, redact)

    def _feed(self, descriptor: int) -> bool:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[:_CHUNK]) :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _drain(self, descriptor: int, pipe: object) -> bool:
        data = os.read(descriptor, _CHUNK)
        if pipe is self._process.stderr:
            self._err += data
            del self._err[:-LARGEST_OUTPUT]
        elif len(self._out) <= LARGEST_OUTPUT:
            self._out += data
        return bool(data)
