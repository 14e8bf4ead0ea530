"""What stops a send before anything is recorded: a duplicate, or a route unlike the daemon's."""

import time
from contextlib import suppress

from relay.errors import RelayError, SettingsError
from relay.features.messages import store
from relay.features.messages.model import Message
from relay.protocol.devices import OWNER
from relay.protocol.language import phrase
from relay.protocol.times import HOUR, span
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.routing import Route, fingerprint, route
from relay.settings.sources import ENVIRONMENT, Variable

WINDOW_SECONDS = 3
_DAEMON_ROUTES = "messaging.daemon_routes"


def earlier_copy(rt: Runtime, message: Message, started: float) -> Message | None:
    """Return the send that makes this one a duplicate. The caller holds the duplicates' lock."""
    if message.key is not None and (same_key := store.sent_under_key(rt, message)):
        return same_key
    if (last := store.newest_copy(rt, message)) is None:
        return None
    if last.is_order and last.status.detail == "expired" and last.departed:
        if (since := rt.now() - last.deadline) < HOUR:
            raise RelayError(
                phrase(
                    "the same 명령, {id}, expired {age} ago, and {device} may have got it. Look "
                    "with `relay show {id}`; --again sends it anyway.",
                    id=last.id,
                    age=span(since),
                    device=last.recipient,
                )
            )
        return None
    failed = last.status.state == "FAILED" and last.status.detail != "answered"
    # The upper bound keeps a clock that was set back from suppressing sends for hours.
    recent = started - WINDOW_SECONDS <= last.recorded_at <= time.time() + WINDOW_SECONDS
    return last if recent and not failed and message.key in (None, last.key) else None


def publish_routes(rt: Runtime) -> None:
    """Let callers in other processes compare their routes with the daemon's."""
    marks = {}
    for device in rt.settings.table:
        with suppress(SettingsError):
            marks[device.name] = _marks(route(device.name, rt.settings), rt.settings)
    if rt.db.recall(_DAEMON_ROUTES) != marks:
        rt.db.remember(_DAEMON_ROUTES, marks)


def check_route(rt: Runtime, destination: str) -> None:
    """Refuse if this process's environment would route differently from the running daemon.

    A difference that comes from a file passes: the daemon is about to read that file too.
    """
    if rt.in_daemon or destination == OWNER.name or not rt.daemon_is_running():
        return
    settings = rt.settings
    ours = route(destination, settings)
    theirs = rt.db.recall(_DAEMON_ROUTES, {}).get(destination, {})
    sources = {
        "token": ours.bot.source,
        "chat": ours.source,
        "api": settings.variable("RELAY_API_URL"),
        "device": settings.variable("RELAY_DEVICE"),
    }
    for part, mark in _marks(ours, settings).items():
        if theirs.get(part) != mark and (source := _set_in_shell(sources[part], settings)):
            raise SettingsError(
                f"{source} would route to {destination} differently from the running daemon, so "
                "nothing was sent. Unset it in this shell, or put it in the settings file."
            )


def _set_in_shell(source: Variable | None, settings: Settings) -> Variable | None:
    """Return the variable of the environment that gave `source`, or that named its file."""
    if source is not None and source.origin == str(settings.sources.files[-1]):
        source = settings.variable("RELAY_ENV_FILE")
    return source if source is not None and source.origin == ENVIRONMENT else None


def _marks(way: Route, settings: Settings) -> dict[str, str]:
    parts = {"token": way.bot.token, "chat": way.chat_id, "api": settings.api_url}
    return {name: fingerprint(value) for name, value in (parts | {"device": settings.here}).items()}
