"""Showing an agent at work, in a terminal of its own device."""

import os
from collections.abc import Iterator

from relay.errors import RelayError, did_you_mean
from relay.features.agents import screens, store
from relay.features.agents.programs import ADAPTERS
from relay.features.agents.starting.hosts import TmuxSession
from relay.protocol.addresses import Address
from relay.protocol.text import for_terminal
from relay.runtime import Runtime


def watch(rt: Runtime, address: Address) -> Iterator[str]:
    """Return the lines of its conversation. For an agent in tmux, this process becomes tmux."""
    name, session = str(address.agent), TmuxSession(rt, str(address.agent))
    if address.device != rt.settings.here:
        raise RelayError(f"run this on {address.device}, or say /watch {address} in the chat.")
    if pane := screens.pane_of(rt, name):
        _attach(rt, pane.id, pane.socket)
    if (agent := store.get(rt, name)) and agent.is_running and not agent.seat.protocol:
        raise RelayError(f"{name} runs in a terminal outside tmux. Watch it there.")
    if session.is_alive():
        _attach(rt, session.pane, None)
    if not (lines := next(filter(None, (each.follow(rt, name) for each in ADAPTERS)), None)):
        hint = did_you_mean(name, [each.name for each in store.running(rt)])
        raise RelayError(f"{name} is not running.{hint} See `relay agents`.")
    return (for_terminal(rt.redact(line)) for line in lines)


def _attach(rt: Runtime, target: str, socket: str | None) -> None:
    inside = rt.environ.get("TMUX", "").rsplit(",", 2)[0]
    # tmux refuses to show a server inside itself.
    verb = "switch-client" if inside and socket in (None, inside) else "attach"
    os.execvpe(
        "tmux", ["tmux", *(("-S", socket) if socket else ()), verb, "-t", target], rt.environ
    )
