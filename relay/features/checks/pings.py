"""Getting a ping to its check, on whichever device watches it."""

from relay.errors import RelayError, did_you_mean
from relay.features.checks import catalogue, store, wording
from relay.features.checks.model import Check, Ping
from relay.features.notifications.api import (
    Channels,
    Logged,
    push_notification,
    record_notifications,
)
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope

KIND = "ping"
# Padding that reserves room for the words that an alert puts before a ping's detail.
LEAD = " " * 50


class UnknownCheck(RelayError):
    def __init__(self, name: str, known: list[str]) -> None:
        hint = did_you_mean(name, known) or " Add it to [[checks]] in relay.toml."
        super().__init__(f"this device has no check {name[:60]!r}.{hint}", field="name")


def deliver(rt: Runtime, ping: Ping) -> str | None:
    """Take a ping in, or hand it to the daemon. Return the other device, if it goes to one."""
    settings = rt.settings
    watcher = catalogue.watchers(settings).get(ping.name, Channels.of(settings).home)
    if watcher and watcher != settings.here:
        body = ping.model_dump(exclude={"by_http"})  # From here on it cannot be lost.
        outbox.enqueue(rt.db, Envelope(watcher, KIND, new_id(), body))
        return watcher
    for logged in take(rt, ping):
        if not rt.in_daemon:  # The daemon pushes by itself, and the job need not wait for it.
            push_notification(rt, logged)
    return None


def take(rt: Runtime, ping: Ping) -> list[Logged]:
    """Apply a ping to a check that is watched here, and log what the owner must hear of it."""
    watched, now = catalogue.watched_here(rt.settings), rt.now()
    if (timetable := watched.get(ping.name)) is None:
        raise UnknownCheck(ping.name, list(watched))
    with rt.db.transaction():
        before = store.check(rt.db, ping.name) or Check(ping.name, counts_from=now)
        check, news = before.pinged(ping, timetable, now)
        store.save_check(rt.db, check)
        if news is None:
            return []
        return record_notifications(rt, [wording.of_check(rt, check, timetable, news)])
