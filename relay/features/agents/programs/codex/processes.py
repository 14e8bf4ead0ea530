"""Finding Codex's processes: the one behind a callback, and those of the commands that it runs.

By default its terminals share one background server. The callbacks are then that server's children,
and have the environment of whichever terminal started it.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from relay.features.agents.model import Agent, Seat
from relay.features.agents.programs.base import Callback
from relay.system.processes import Process, ask_ps

# Codex joins only with a prompt.
FIRST_PROMPT = "relay has started you, and will send you work. Only say that you are ready."
_HEADLESS = {"exec", "e", "review", "mcp-server"}
# The options whose next word is their value, and so no subcommand.
_WITH_VALUE = {
    *("-c", "--config", "-m", "--model", "-p", "--profile", "-s", "--sandbox", "-C", "--cd"),
    *("-a", "--ask-for-approval", "-i", "--image", "--add-dir", "--enable", "--disable"),
    *("--remote", "--remote-auth-token-env", "--env", "--local-provider"),
}


class Found(NamedTuple):
    own: Process
    server: Process | None
    program: str
    # The name that its terminal's RELAY_AGENT asks for.
    wish: str | None


def subcommand(arguments: Sequence[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if word in _WITH_VALUE:
            next(words, None)
        elif word == "--":
            break
        elif not word.startswith("-"):
            return word
    return None


def locate(
    callback: Callback, folder: str, running: list[Agent], *, is_cleared: bool
) -> Found | None:
    """Return None for a headless run."""
    with suppress(psutil.Error, StopIteration):
        parent = psutil.Process(callback.parent_pid)
        host = next(each for each in (parent, *parent.parents()) if _is_codex(each))
        if (mode := subcommand(host.cmdline()[1:])) in _HEADLESS:
            return None
        is_served = mode == "app-server"
        terminal = _terminal_in(folder, running, is_cleared) if is_served else host
        if own := Process.find((terminal or host).pid):
            wish = terminal.environ().get("RELAY_AGENT") if terminal else None
            return Found(own, Process.find(host.pid) if is_served else None, host.exe(), wish)
    return None


def resumed(seat: Seat, running: list[Agent]) -> Found | None:
    """Find the terminal in which a conversation is open again, and which is no agent yet.

    Whatever runs a conversation holds its files. A server goes on doing so after the terminal has
    left, so that must also name the conversation in its command.
    """
    taken = {agent.seat.process.pid for agent in running}
    host, named, is_served = None, None, False
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if not _is_codex(process) or process.pid in taken:
                continue
            arguments = process.cmdline()[1:]
            if (mode := subcommand(arguments)) in _HEADLESS or FIRST_PROMPT in arguments:
                continue
            if any(seat.conversation in file.path for file in process.open_files()):
                host, is_served = process, mode == "app-server"
            if mode == "resume" and seat.conversation in arguments:
                named = process
    with suppress(psutil.Error):
        if (
            host
            and (terminal := named if is_served else host)
            and (own := Process.find(terminal.pid))
        ):
            server = Process.find(host.pid) if is_served else None
            return Found(own, server, host.exe(), terminal.environ().get("RELAY_AGENT"))
    return None


def commands_of(own: Process) -> frozenset[str]:
    """Return the commands that a Codex with no server is running, each as `PID START`.

    Each leads a session of its own, which its MCP servers do not. So does relay's own callback,
    which must live to refuse the call that it is asking about.
    """
    found = set()
    with suppress(psutil.Error):
        for child in psutil.Process(own.pid).children():
            with suppress(OSError, psutil.Error):
                is_own = " hook codex " in " ".join(child.cmdline())
                process = None if is_own else Process.find(child.pid)
                if process and os.getsid(child.pid) == child.pid:
                    found.add(f"{process.pid} {process.started}")
    return frozenset(found)


def _is_codex(process: psutil.Process) -> bool:
    return process.name().partition("-")[0] == "codex"


def _terminal_in(folder: str, running: list[Agent], is_cleared: bool) -> psutil.Process | None:
    """Find the terminal of a conversation that the server runs. Nothing links the two, so take
    one in its folder: one that is not an agent yet, unless this is a `/clear`, and of several the
    one that was last typed in.
    """
    taken, found = {agent.seat.process.pid for agent in running}, []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if (
                _is_codex(process)
                and subcommand(process.cmdline()[1:]) not in (*_HEADLESS, "app-server")
                and os.path.samefile(process.cwd(), folder)
            ):
                # psutil knows only the terminals that were open when it was first asked.
                terminal = Path("/dev", ask_ps(process.pid, "tty") or "?")
                fits = (process.pid in taken) == is_cleared
                found.append((fits, terminal.stat().st_atime, process.pid))
    return psutil.Process(max(found)[-1]) if found else None
