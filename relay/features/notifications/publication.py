"""Creating a notification: commit it with its deliveries to each channel, then push."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from operator import not_

from pydantic import Field

from relay.errors import RelayError
from relay.features.notifications import pushes, store
from relay.features.notifications.channels import Channels, ChatChannel
from relay.features.notifications.model import Notification, NotificationDraft, StateChange, mended
from relay.features.notifications.pushes import MUTED, PUSHED, PushStatus
from relay.features.notifications.routing import FanOut, Logged
from relay.protocol.ids import new_ids
from relay.protocol.lazy import LazyModel
from relay.protocol.times import moment
from relay.runtime import Runtime, Severity


class Created(LazyModel):
    """What became of a notification, by channel."""

    ok: bool = True
    id: str
    pushed: list[str] = Field(
        description="Channels that have it. Another device gets it when it wakes."
    )
    failed: list[str] = Field(description="Channels that failed. The warning says why.")
    queued: list[str] = Field(description="Channels that get it once flood limits allow.")
    muted: list[str] = Field([], description="Channels that a mute holds.", exclude_if=not_)
    warning: str | None = Field(None, exclude_if=lambda warning: warning is None)


def create(rt: Runtime, draft: NotificationDraft, key: str | None = None) -> Created:
    """Log a notification and push it. A repeated `key` adds nothing."""
    with rt.db.transaction():
        [logged] = record_keyed(rt, [(draft, key)])
    return push(rt, logged)


def record(rt: Runtime, drafts: Sequence[NotificationDraft]) -> list[Logged]:
    """The first half of `create`, in the caller's transaction. Drafts share their statements."""
    now, here, fan_out = moment(round(rt.now(), 3)), rt.settings.here, FanOut(rt)
    notifications = [
        _notification(draft, new_id, now, here)
        for draft, new_id in zip(drafts, new_ids(len(drafts)), strict=True)
    ]
    store.append(rt.db, notifications)
    entries = [
        fan_out.created_here(new, draft.push_channels, folds=not isinstance(draft, StateChange))
        for draft, new in zip(drafts, notifications, strict=True)
    ]
    fan_out.finish()
    return entries


def record_keyed(rt: Runtime, asked: list[tuple[NotificationDraft, str | None]]) -> list[Logged]:
    """Record drafts, of which some have a key that makes a repeat harmless."""
    plain = iter(record(rt, [draft for draft, key in asked if key is None]))
    return [next(plain) if key is None else record_once(rt, draft, key) for draft, key in asked]


def record_once(rt: Runtime, draft: NotificationDraft, key: str) -> Logged:
    """Like `record`, but a repeated `key` adds nothing."""
    digest = hashlib.sha256(draft.model_dump_json().encode()).hexdigest()
    if earlier := store.earlier_answer(rt.db, f"create:{key}"):
        if earlier["digest"] != digest:
            raise RelayError(
                "Idempotency-Key: it was used for a different notification. Send a new key.",
                field="Idempotency-Key",
            )
        muted = earlier.get("muted", ())
        outcomes = {each: MUTED if each in muted else None for each in earlier["channels"]}
        return Logged(earlier["id"], earlier["position"], outcomes, earlier["warnings"])
    [logged] = record(rt, [draft])
    answer = {"id": logged.id, "position": logged.position, "warnings": logged.warnings}
    answer |= {"channels": list(logged.outcomes), "digest": digest}
    answer["muted"] = [channel for channel, outcome in logged.outcomes.items() if outcome is MUTED]
    store.keep_answer(rt.db, f"create:{key}", answer)
    return logged


def push(rt: Runtime, logged: Logged) -> Created:
    """The second half of `create`, after the commit. It blocks only if `needs_pushing`."""
    by_state: dict[str, list[str]] = {"pushed": [], "failed": [], "queued": [], "muted": []}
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
    return Created(id=logged.id, warning=" ".join(warnings) or None, **by_state)


def _deliver(rt: Runtime, key: str, position: int) -> PushStatus:
    try:
        channel = Channels.of(rt.settings).find(key)
        return pushes.deliver(rt, channel, position) if isinstance(channel, ChatChannel) else PUSHED
    except RelayError as error:  # It is in the log, so the caller must not hear that it failed.
        return PushStatus("failed", str(error), will_retry=True)


def _notification(
    draft: NotificationDraft, new_id: str, now: datetime, device: str | None
) -> Notification:
    return Notification(
        id=new_id,
        created_at=now,
        severity=draft.severity,
        title=draft.title,
        body=draft.body or None,
        topic=draft.topic or None,
        source=draft.source or None,
        metadata=draft.metadata,
        device=device,
    )


def raise_alert(
    rt: Runtime,
    title: str,
    body: str = "",
    *,
    source: str,
    once: str | None = None,
    severity: Severity = "alert",
) -> None:
    """What `Runtime.alert` does."""
    title, body, source = map(rt.settings.redact, (title, body, source))
    draft = mended(title=" ".join(title.split()), body=body, source=source, severity=severity)
    with rt.db.transaction():
        if once is not None and store.earlier_answer(rt.db, f"alert:{once!a}"):
            return
        [logged] = record(rt, [draft])
        if once is not None:
            store.keep_answer(rt.db, f"alert:{once!a}", logged.id)
    if not rt.db.in_transaction:
        push(rt, logged)


def log_alert(rt: Runtime, title: str, body: str, *, source: str) -> bool:
    """Log an alert that the caller is to post itself, with buttons of its own.

    Return False if a mute holds it. It is then counted like any other, and must not be posted.
    """
    is_muted = any(mute.name in (source, title) for mute in store.mutes(rt.db, rt.now()))
    channels: list[str] | None = None if is_muted else []
    draft = mended(title=title, body=body, source=source, severity="alert", push_channels=channels)
    record(rt, [draft])
    return not is_muted
