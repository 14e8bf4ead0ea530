"""An agent's screen in tmux, for the owner to read and to answer with a few keys.

A screen that takes keys comes with a ticket. It is good for one key, and only for as long as the
pane shows that screen, with the agent as its foreground program. A permission prompt gets none,
since the end of a screen may not show all that it would allow.
"""

import os
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from relay.errors import RelayError
from relay.features.agents import store
from relay.features.agents.model import Agent
from relay.features.agents.programs import PROGRAMS
from relay.features.agents.tmux import PaneLook, Tmux
from relay.features.questions.api import APPROVAL
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.system.processes import Process, ask_ps, environment_of

# tmux's names for them.
Key = Literal["Up", "Down", "Left", "Right", "Escape", "Enter"]

# The key of `db.signal` that wakes when `waiting` changes, and under which that is stored.
CHANGED = "agents.screens"
# The key of the value from which an agent's tickets are made, until a key is sent.
_SECRET = "agents.screen_secret.{}".format
_MOST_LINES, _MOST_CHARACTERS = 30, 1700
# How long a program gets to draw what follows a key, and a blinking mark to come round again.
_DRAW_SECONDS = 1.5
_LOOK_SECONDS = 0.15


class Pane(NamedTuple):
    socket: str
    id: str
    process: Process


class WaitingScreen(LazyModel):
    """A screen that the owner is to be shown unasked. `id` is new for each wait."""

    id: str
    pane: Pane
    order: str | None = None
    has_joined: bool = True
    # The device from which its start was asked for.
    asked_from: str | None = None


class ScreenView(LazyModel):
    """The end of a screen, masked. With no `ticket`, it is a permission prompt."""

    text: str
    ticket: str | None = None


def present(
    rt: Runtime, name: str, target: str, order: str | None = None, asked_from: str | None = None
) -> bool:
    """Show the owner a tmux pane that relay has opened, until the agent `name` joins or ends.

    It comes to the device that asked for the start, or where `order` was given.
    Return whether there is such a screen.
    """
    with suppress(RelayError):
        look = Tmux(rt).look(target)
        if process := Process.find(look.pid):
            pane = Pane(look.socket, look.id, process)
            if not ((known := waiting(rt).get(name)) and known.pane == pane):
                wait = WaitingScreen(
                    id=new_id(), pane=pane, order=order, has_joined=False, asked_from=asked_from
                )
                _keep(rt, name, wait)
            return True
    return False


def present_joined(rt: Runtime, agent: Agent, order: str | None) -> bool:
    """Show the owner an agent's screen until `withdraw`. Return whether it has one to show."""
    if (known := waiting(rt).get(agent.name)) and known.has_joined:
        return True
    if (pane := _pane_of(agent)) is None or _look(rt, pane) is None:
        return False
    _keep(rt, agent.name, WaitingScreen(id=new_id(), pane=pane, order=order))
    return True


def withdraw(rt: Runtime, name: str) -> None:
    if name in rt.db.recall(CHANGED, {}):
        _keep(rt, name, None)


def waiting(rt: Runtime) -> dict[str, WaitingScreen]:
    """Return the screens that wait for the owner, by their agents' names."""
    stored = rt.db.recall(CHANGED, {}).items()
    found = {name: WaitingScreen.model_validate(fields) for name, fields in stored}
    return {name: each for name, each in found.items() if each.pane.process.is_alive()}


def view(rt: Runtime, name: str) -> ScreenView | None:
    """Return None unless the agent is the foreground program of a tmux pane."""
    if (pane := _find(rt, name)) is None or (look := _look(rt, pane)) is None:
        return None
    ticket = (
        None if _asks_permission(rt, name, look) else _ticket(rt, _secret(rt, name), pane, look)
    )
    return ScreenView(text=_end_of(rt, look), ticket=ticket)


def press(rt: Runtime, name: str, ticket: str, key: Key) -> bool:
    """Send a key to the screen of this ticket, and give it time to change. Return whether sent."""
    if (pane := _find(rt, name)) is None:
        return False
    secret = _secret(rt, name)

    def is_seen(look: PaneLook) -> bool:
        return _ticket(rt, secret, pane, look) == ticket

    if not ((look := _await(rt, pane, is_seen)) and not _asks_permission(rt, name, look)):
        return False
    # Its tickets are spent first, so that neither a second tap nor a crash can repeat the key.
    with rt.db.transaction():
        if _secret(rt, name) != secret:
            return False
        rt.db.remember(_SECRET(name), new_id())
    # That commit may have waited for the disk.
    look = _await(rt, pane, is_seen)
    if not (look and _tmux(rt, pane).send_key(look, key)):
        return False
    _await(rt, pane, lambda look: not is_seen(look))
    time.sleep(_LOOK_SECONDS)  # The first change may be half a screen.
    return True


def pane_of(rt: Runtime, name: str) -> Pane | None:
    """Return the tmux pane in which an agent is the foreground program."""
    return pane if (pane := _find(rt, name)) and _look(rt, pane) else None


def _keep(rt: Runtime, name: str, screen: WaitingScreen | None) -> None:
    with rt.db.transaction():
        kept = {**waiting(rt), name: screen}
        stored = {each: it.model_dump(mode="json") for each, it in kept.items() if it}
        rt.db.remember(CHANGED, stored or None)
        rt.db.touch(CHANGED)


def _secret(rt: Runtime, name: str) -> str:
    with rt.db.transaction():
        if (secret := rt.db.recall(_SECRET(name))) is None:
            rt.db.remember(_SECRET(name), secret := new_id())
    return str(secret)


def _ticket(rt: Runtime, secret: str, pane: Pane, look: PaneLook) -> str:
    return fingerprint(secret, pane, look.program, _end_of(rt, look))


def _find(rt: Runtime, name: str) -> Pane | None:
    if known := waiting(rt).get(name):
        return known.pane
    agent = store.get(rt, name)
    return _pane_of(agent) if agent and agent.is_running else None


def _pane_of(agent: Agent) -> Pane | None:
    """The variables may have been inherited from another pane, which `_look` finds out."""
    variables = environment_of(agent.seat.process.pid)
    socket, pane = variables.get("TMUX", "").rsplit(",", 2)[0], variables.get("TMUX_PANE")
    return Pane(socket, pane, agent.seat.process) if socket and pane else None


def _tmux(rt: Runtime, pane: Pane) -> Tmux:
    return Tmux(rt, Path(pane.socket))


def _look(rt: Runtime, pane: Pane) -> PaneLook | None:
    with suppress(RelayError, OSError):
        # Wrapped lines are joined, or a secret that was cut in two would not be masked.
        look = _tmux(rt, pane).look(pane.id, "-J")
        is_in_front = ask_ps(look.pid, "tpgid") == str(os.getpgid(pane.process.pid))
        return look if is_in_front and pane.process.is_alive() else None
    return None


def _await(rt: Runtime, pane: Pane, is_wanted: Callable[[PaneLook], bool]) -> PaneLook | None:
    give_up = time.monotonic() + _DRAW_SECONDS
    while (look := _look(rt, pane)) and not is_wanted(look):
        if time.monotonic() > give_up:
            return None
        time.sleep(_LOOK_SECONDS)
    return look


def _end_of(rt: Runtime, look: PaneLook) -> str:
    """Leave out the blank lines and the frames, which fill a phone's screen."""
    rows = (line.rstrip(" │").removeprefix("│") for line in rt.redact(look.capture).splitlines())
    lines = [row for row in rows if row.strip(" ─━═╌╭╮╰╯▔▁")][-_MOST_LINES:]
    return textwrap.dedent("\n".join(lines))[-_MOST_CHARACTERS:]


def _asks_permission(rt: Runtime, name: str, look: PaneLook) -> bool:
    """The screen is read too, since a prompt shows a moment before its program tells of it."""
    agent = store.get(rt, name)
    waits = agent.standing.waits.values() if agent and agent.is_running else ()
    words = " ".join(_end_of(rt, look).split())
    return any(wait.what.startswith(APPROVAL) for wait in waits) or any(
        program.is_permission_prompt(words) for program in PROGRAMS.values()
    )
