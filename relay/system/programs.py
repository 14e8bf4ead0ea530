"""Running the programs that users name: handlers, hooks, jobs and the balance command."""

import json
import math
import os
import re
import selectors
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from relay.errors import RelayError
from relay.protocol.text import excerpt, for_terminal
from relay.settings.model import Settings
from relay.system.processes import Process, end_group

LARGEST_OUTPUT = 1 << 20
_LOOK_SECONDS = 0.05
_CHUNK = 1 << 16
# It marks an agent's program and its children, which end with it. What relay starts does not.
HOLDER_VARIABLE = "HELD_BY_RELAY"
# What systemd tells the daemon about itself. A child would take it for its own.
_SYSTEMDS = (
    *("NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "INVOCATION_ID"),
    *("JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "MEMORY_PRESSURE_"),
)


class Flag(Protocol):
    def is_set(self) -> bool: ...


@dataclass(frozen=True)
class Finished:
    """How a program ended. `code` is negative if a signal ended it."""

    code: int
    stdout: bytes  # its first MiB
    stderr: bytes  # its last MiB, since the cause of a failure comes last
    truncated: bool  # whether stdout was cut
    redact: Callable[[str], str] = field(repr=False)

    @property
    def text(self) -> str:
        """Its standard output as it was, since that may be a result."""
        return _decode(self.stdout)

    @property
    def output(self) -> str:
        """Its standard output and then its standard error, as they were."""
        return "\n".join(filter(None, (self.text, _decode(self.stderr))))

    @property
    def ending(self) -> str:
        return f"exited {self.code}" if self.code >= 0 else f"was ended by signal {-self.code}"

    def problem(self) -> str:
        """Describe a failure on one line: how it ended, and its last words, with no secret."""
        words = self.redact(for_terminal(_decode(self.stderr).strip() or self.text.strip()))
        last = excerpt(" ".join(words.splitlines()[-3:]), 600)
        return f"{self.ending}: {last}" if last else self.ending


def _decode(data: bytes) -> str:
    return data.decode(errors="replace").replace("\r\n", "\n").strip("\n")


class ProgramFailed(RelayError):
    """A program started, and did not end well. `output` is what it had printed by then."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class Overran(ProgramFailed):
    """The program outlasted its time limit."""


class Stopped(ProgramFailed):
    """The program's caller is stopping, so it neither worked nor failed."""


def run_program(
    settings: Settings,
    environ: Mapping[str, str],
    command: Sequence[str],
    *,
    stdin: bytes = b"",
    timeout: float = math.inf,
    cwd: Path | None = None,
    extra_env: Mapping[str, str] | None = None,
    stop: Flag | None = None,
    pid_file: Path | None = None,
) -> Finished:
    """Run an argument list with no shell and none of relay's secrets, by default in the home.

    Raise RelayError if it cannot start, Overran if it outlasts `timeout`, and Stopped once `stop`
    is set. Both end its whole process group. What it leaves running when it ends by itself is left
    alone. `pid_file` names it while it runs, for `end_orphan`.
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
            env=_inherited(settings, environ) | dict(extra_env or {}),
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        raise RelayError(
            f"{name} could not start ({cause}). Give the program's full path and each argument "
            "as separate items of the list, and check that it is executable."
        ) from None
    with process, _Pipes(process, stdin) as pipes:
        try:
            if pid_file:
                pid_file.write_text(json.dumps(Process.find(process.pid)))
            deadline = time.monotonic() + timeout
            while pipes.pump(_LOOK_SECONDS):
                if (stop and stop.is_set()) or time.monotonic() > deadline:
                    break
        finally:
            if cut_short := process.poll() is None:
                end_group(process.pid, pipes.pump)
            if pid_file:
                pid_file.unlink(missing_ok=True)
        done = pipes.finish(settings.redact)
    if not cut_short:
        return done
    if stop and stop.is_set():
        raise Stopped(f"{name} was killed, because relay is stopping.", done.output)
    advice = "Make it quicker, or raise its timeout."
    raise Overran(f"{name} was killed after {timeout:g} s. {advice}", done.output)


def outside_the_service(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """Return the words to put before a program that must outlive the daemon, such as tmux.

    systemd ends all that a service has started when it stops, unless that has a scope of its own.
    """
    if "INVOCATION_ID" not in environ or not shutil.which(
        "systemd-run", path=environ.get("PATH", "")
    ):
        return []
    said = run_program(settings, environ, ["systemd-run", "--version"], timeout=10).text
    # Otherwise one process that is killed for memory ends the scope. Before 253 that is an error.
    version = re.search(r"\d+", said)
    policy = ["--property=OOMPolicy=continue"] if version and int(version[0]) >= 253 else []
    return ["systemd-run", "--user", "--scope", "--quiet", *policy]


def end_orphan(pid_file: Path) -> None:
    """End the program that a killed relay left running under this `pid_file`, if there is one."""
    with suppress(OSError, TypeError, ValueError):
        if (orphan := Process(*json.loads(pid_file.read_text()))).is_alive():
            end_group(orphan.pid)
        pid_file.unlink()


def _inherited(settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environ.items()
        if not name.startswith((*_SYSTEMDS, HOLDER_VARIABLE))
        if not any(each in value for each in settings.secrets)
    }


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
        """Move what is ready within `seconds`, and return whether the process still runs."""
        if self._selector.get_map():
            self._move(seconds)
        elif self._process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
        else:
            time.sleep(seconds)
        return self._process.poll() is None

    def finish(self, redact: Callable[[str], str]) -> Finished:
        """Take what the process left in its pipes. A child of its may keep them open."""
        code = self._process.wait()
        for _ in range(LARGEST_OUTPUT // _CHUNK):
            if not self._move(0):
                break
        for key in self._selector.get_map().values():
            if key.data is not self._process.stdin:
                _discard_the_rest(key.fd)
        out, cut = bytes(self._out[:LARGEST_OUTPUT]), len(self._out) > LARGEST_OUTPUT
        return Finished(code, out, bytes(self._err), cut, redact)

    def _move(self, seconds: float) -> bool:
        ready = self._selector.select(seconds)
        for key, _ in ready:
            is_input = key.data is self._process.stdin
            with suppress(BlockingIOError):
                if not (self._feed(key.fd) if is_input else self._drain(key.fd, key.data)):
                    self._selector.unregister(key.data)
                    key.data.close()
        return bool(ready)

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


def _discard_the_rest(pipe: int) -> None:
    """Give a pipe a reader that outlives relay. With none, whoever prints to it gets SIGPIPE."""
    os.set_blocking(pipe, True)
    with suppress(OSError):
        subprocess.run(
            ["/bin/sh", "-c", "exec 3<&0; /bin/cat <&3 &"],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
