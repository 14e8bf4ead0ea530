"""Creating a notification: commit it with all that it owes its channels, then push."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import Field

from relay import logs
from relay.errors import RelayError
from relay.notifications import log, pushes, topics
from relay.notifications.channels import PRIVATE, Channel, Channels, Chat, Page, Peer
from relay.notifications.model import Draft, Notification
from relay.notifications.pushes import PUSHED, Outcome
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler

KIND = "notification"


class Receipt(LazyModel):
    """What became of a notification, by channel."""

    ok: bool = True
    id: str
    pushed: list[str] = Field(
        description="Channels that have it. Another device gets it when it wakes."
    )
    failed: list[str] = Field(description="Channels that failed. The warning says why.")
    queued: list[str] = Field(description="Channels that get it once flood limits allow.")
    warning: str | None = Field(None, exclude_if=lambda warning: warning is None)


class Carried(LazyModel):
    """The body of an envelope. With `fan_out`, the receiver is the home and routes it."""

    notification: Notification
    fan_out: bool = False
    push_channels: list[str] | None = None


@dataclass
class Logged:
    """A notification in the log. A channel with no outcome is a chat that is yet to be tried."""

    id: str
    position: int
    outcomes: dict[str, Outcome | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def needs_pushing(self) -> bool:
        return None in self.outcomes.values()


def create(rt: Runtime, draft: Draft) -> Receipt:
    """Log a notification and push it."""
    with rt.db.transaction():
        logged = record(rt, draft)
    return push(rt, logged)


def record(rt: Runtime, draft: Draft, *, key: str | None = None) -> Logged:
    """The first half of `create`, in the caller's transaction. A repeated `key` adds nothing."""
    if key is None:
        return _record(rt, draft)
    digest = hashlib.sha256(draft.model_dump_json().encode()).hexdigest()
    if earlier := log.earlier_answer(rt.db, f"create:{key}"):
        if earlier["digest"] != digest:
            raise RelayError(
                "Idempotency-Key: it was used for a different notification. Send a new key.",
                field="Idempotency-Key",
            )
        outcomes = dict.fromkeys(earlier["channels"])
        return Logged(earlier["id"], earlier["position"], outcomes, earlier["warnings"])
    logged = _record(rt, draft)
    answer = {"id": logged.id, "position": logged.position, "warnings": logged.warnings}
    answer |= {"channels": list(logged.outcomes), "digest": digest}
    log.keep_answer(rt.db, f"create:{key}", answer)
    return logged


def push(rt: Runtime, logged: Logged) -> Receipt:
    """The second half of `create`, after the commit. It blocks only if `needs_pushing`."""
    by_state: dict[str, list[str]] = {"pushed": [], "failed": [], "queued": []}
    warnings, waits = list(logged.warnings), False
    for key, known in logged.outcomes.items():
        outcome = known or _deliver(rt, key, logged.position)
        by_state[outcome.state].append(key)
        waits = waits or outcome.will_retry
        if outcome.problem:
            warnings.append(f"{key} failed: {outcome.problem}")
    if waits and not rt.daemon_is_running():
        warnings.append(
            "No daemon is running, so the push waits for the next notification or for "
            "`relay service start`."
        )
    return Receipt(id=logged.id, warning=" ".join(warnings) or None, **by_state)


def _deliver(rt: Runtime, key: str, position: int) -> Outcome:
    try:
        channel = Channels.of(rt.settings).find(key)
        return pushes.deliver(rt, channel, position) if isinstance(channel, Chat) else PUSHED
    except RelayError as error:  # It is in the log, so the caller must not hear that it failed.
        return Outcome("failed", str(error), will_retry=True)


def _record(rt: Runtime, draft: Draft) -> Logged:
    notification = Notification(
        id=new_id(),
        created_at=moment(round(rt.now(), 3)),
        severity=draft.severity,
        title=draft.title,
        body=draft.body or None,
        topic=draft.topic or None,
        source=draft.source or None,
        metadata=draft.metadata,
        device=rt.settings.here,
    )
    position = log.append(rt.db, notification)
    assert position is not None
    logged, asked = Logged(notification.id, position), draft.push_channels
    if home := Channels.of(rt.settings).home:
        carried = Carried(notification=notification, fan_out=True, push_channels=asked)
        _send(rt, home, carried, logged)
        # The owner hears from here at once. The home does the rest when it is awake.
        wanted = _find(rt, [PRIVATE] if asked is None else asked, logged)
        channels = [channel for channel in wanted if channel.key == PRIVATE]
    else:
        channels = _route(rt, notification, asked, logged)
    _fan_out(rt, notification, channels, logged)
    return logged


def _route(
    rt: Runtime, notification: Notification, asked: list[str] | None, logged: Logged
) -> list[Channel]:
    if asked is not None and not notification.topic:
        return _find(rt, asked, logged)
    topic = notification.topic
    subscribers = topics.subscribers(rt.db, topic) if topic else []
    if topic and not subscribers:
        similar = topics.lookalikes(rt.db, topic)
        hint = f"Did you mean {similar[0]!r}?" if similar else "A subscription would create it."
        logged.warnings.append(f"There is no topic {topic!r}, so it has no subscribers. {hint}")
    return _find(rt, [PRIVATE, *subscribers] if asked is None else asked, logged)


def _find(rt: Runtime, keys: Iterable[str], logged: Logged) -> list[Channel]:
    """Return each usable channel once, and warn of the others."""
    channels, found = Channels.of(rt.settings), {}
    for key in dict.fromkeys(keys):
        try:
            channel = channels.find(key)
            found[channel.key] = channel
        except RelayError as error:
            logged.warnings.append(f"Skipped {key}: {error}")
    return list(found.values())


def _fan_out(
    rt: Runtime, notification: Notification, channels: list[Channel], logged: Logged
) -> None:
    for channel in channels:
        outcome: Outcome | None = PUSHED
        match channel:
            case Chat():
                outcome = pushes.enqueue(rt, channel, logged.position)
            case Page():
                sql = "INSERT INTO web_entries VALUES (?, ?)"
                rt.db.execute(sql, (channel.key, logged.position))
            case Peer() if channel.device not in (rt.settings.here, notification.device):
                _send(rt, channel.device, Carried(notification=notification), logged)
        logged.outcomes[channel.key] = outcome


def _send(rt: Runtime, device: str, carried: Carried, logged: Logged) -> None:
    if not rt.daemon_is_running():
        logged.warnings.append(
            f"It goes to {device} once the daemon runs here: `relay service start`."
        )
    body = carried.model_dump(mode="json")
    outbox.enqueue(rt.db, Envelope(device, KIND, carried.notification.id, body))


def _receive(rt: Runtime, envelope: Envelope) -> None:
    carried = Carried.model_validate(envelope.body)
    notification = carried.notification
    position = log.append(rt.db, notification)
    if position is not None and carried.fan_out:
        logged = Logged(notification.id, position)
        channels = _route(rt, notification, carried.push_channels, logged)
        _fan_out(rt, notification, [each for each in channels if each.key != PRIVATE], logged)
        for warning in logged.warnings:  # The producer has long had its answer.
            logs.log.warning("notification.misrouted", id=notification.id, problem=warning)


HANDLERS = {KIND: Handler(_receive)}
