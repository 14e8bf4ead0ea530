"""Processes that relay must find again later, and how any of them is ended."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Self

# Less than the daemon gives its work to end in, when it is itself stopped.
GRACE_SECONDS = 4.0
_LOOK_SECONDS = 0.05


class Process(NamedTuple):
    """A pid is used again, so a process is known by its start as well."""

    pid: int
    started: float

    @classmethod
    def find(cls, pid: int) -> Self | None:
        """Return the process that runs under this pid now."""
        import psutil

        with suppress(psutil.Error, ValueError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                # The date of a start moves when the clock is set, on macOS as in WSL after sleep.
                # psutil tells processes apart by this value, but has no public call for it.
                started = process._proc.create_time(monotonic=True)  # type: ignore[attr-defined]
                return cls(pid, round(started, 2))
        return None

    def is_alive(self) -> bool:
        found = self.find(self.pid)
        return found is not None and abs(found.started - self.started) < 2


def uptime() -> float:
    """Return the seconds since the machine booted."""
    import psutil

    return time.time() - psutil.boot_time()


def ancestors(pid: int) -> list[Process]:
    """Return a process's parent, that one's parent, and so on."""
    import psutil

    with suppress(psutil.Error):
        return [*filter(None, (Process.find(each.pid) for each in psutil.Process(pid).parents()))]
    return []


def environment_of(pid: int | None) -> dict[str, str]:
    """Return another process's variables, as far as they can be read."""
    import psutil

    with suppress(psutil.Error, OSError):
        return psutil.Process(pid).environ() if pid and pid != os.getpid() else {}
    return {}


def peer_pid(connection: socket.socket) -> int | None:
    """Ask the kernel which process has connected. It says 0 for one in another pid namespace."""
    if sys.platform == "darwin":
        level, option = 0, 2  # SOL_LOCAL and LOCAL_PEERPID, for which Python has no names.
    else:
        level, option = socket.SOL_SOCKET, socket.SO_PEERCRED  # The pid is its first field.
    return connection.getsockopt(level, option) or None


def ask_ps(pid: int, field: str) -> str:
    """Return one of `ps`'s fields, which macOS and Linux name alike, or nothing."""
    try:
        said = subprocess.run(
            ["/bin/ps", "-o", f"{field}=", "-p", str(pid)], capture_output=True, env={}
        )
    except OSError:
        return ""
    return said.stdout.decode(errors="replace").strip()


def end_group(leader: int, pause: Callable[[float], object] = time.sleep) -> None:
    """Send a process group SIGTERM, and SIGKILL to whatever is left of it after the grace."""
    give_up = time.monotonic() + GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):  # Nothing of it is left.
        os.killpg(leader, signal.SIGTERM)
        while time.monotonic() < give_up:
            pause(_LOOK_SECONDS)
            os.killpg(leader, 0)
        os.killpg(leader, signal.SIGKILL)


def marked(variable: str, value: str) -> set[Process]:
    """Return every other process that has this variable, and its children."""
    import psutil

    pids = set()
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if each.pid != os.getpid() and each.environ().get(variable) == value:
                pids |= {each.pid, *(child.pid for child in each.children(recursive=True))}
    return {*filter(None, map(Process.find, pids - {os.getpid()}))}


def end_marked(variable: str, value: str) -> None:
    end_all(partial(marked, variable, value))


def end_all(find: Callable[[], set[Process]]) -> None:
    """End processes, whatever their groups. They are sought again, since one may fork meanwhile."""
    left = find()
    for number in (signal.SIGTERM, signal.SIGKILL):
        give_up, told = time.monotonic() + GRACE_SECONDS, left
        for process in told:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, number)
        while (left := {each for each in left if each.is_alive()}) and time.monotonic() < give_up:
            time.sleep(_LOOK_SECONDS)
        left |= find() if told else set()
