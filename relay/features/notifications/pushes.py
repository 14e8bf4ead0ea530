"""Notifications in the post queue: singly while the allowance lasts, then as digests.

A push waits there from the moment its notification is committed. Its subject is that
notification's position in the log. A repeat adds no push: it is counted in a fold, and the
message that stands for the fold is edited.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from relay.errors import RelayError
from relay.features.notifications import store, wording
from relay.features.notifications.channels import ChatChannel
from relay.features.notifications.model import Fold, Notification
from relay.runtime import Runtime, Severity
from relay.telegram import post_queue
from relay.telegram.courier import Courier
from relay.telegram.limiter import Limiter
from relay.telegram.post import Post, SentPost
from relay.telegram.post_queue import Batch, Kind, Priority, QueuedPost, QueueHead


@dataclass(frozen=True)
class PushStatus:
    """Where one push stands. `problem` says why it failed."""

    state: Literal["pushed", "failed", "queued", "muted"]
    problem: str | None = None
    will_retry: bool = False


class Owed(NamedTuple):
    """A notification that a chat is to get. Unless it `folds`, it is never taken for a repeat."""

    notification: Notification
    folds: bool


PUSHED, MUTED = PushStatus("pushed"), PushStatus("muted")
QUEUED = PushStatus("queued", will_retry=True)
# Past this many, even critical ones share a digest, or they would hold up the chat for hours.
MOST_CRITICAL = 30


class _Push(Kind):
    def compose(self, rt: Runtime, head: QueueHead) -> Batch:
        """Word the oldest push, or a digest if more wait than may go."""
        oldest = head.waiting[0]
        is_critical = store.at(rt.db, int(oldest.subject)).severity == "critical"
        is_storm = len(head.waiting) > (MOST_CRITICAL if is_critical else head.allowed)
        entries = head.waiting if is_storm else [oldest]
        listed = store.gravest(rt.db, _positions(entries), wording.DIGEST_TITLES)
        text = _text(rt, _channel(oldest), list(listed), len(entries))
        post = Post(text, silent=wording.is_silent(list(listed.values()), rt.settings, rt.now()))
        return Batch(post, entries, about=[str(position) for position in listed])

    def accepted(self, rt: Runtime, batch: Batch, sent: SentPost) -> None:
        first, listed = batch.entries[0], [int(subject) for subject in batch.about or ()]
        channel = _channel(first)
        post_queue.remember(rt, REPEATS, [f"{channel} {listed[0]}"], first.place, sent)
        for fold in store.folds_begun_by(rt.db, channel, listed).values():
            fold.listed, fold.total = json.dumps(listed), len(batch.entries)
            store.save_fold(rt.db, fold)
        # A title that did not fit in the digest is pushed again at its next repeat.
        store.end_folds(rt.db, channel, list({*_positions(batch.entries)} - {*listed}))

    def refused(self, rt: Runtime, entries: Sequence[QueuedPost], error: RelayError) -> None:
        store.note_refusal(rt.db, _channel(entries[0]), _positions(entries), str(error))
        store.end_folds(rt.db, _channel(entries[0]), _positions(entries))


PUSH = _Push("push", Priority.PUSH, part="notifications")
# One notification may be in several chats, so the subject of an edit names the channel too.
REPEATS = Kind("repeats", Priority.EDIT, part="notifications")


def enqueue(rt: Runtime, chat: ChatChannel, owed: Sequence[Owed]) -> list[PushStatus | None]:
    """Record pushes, inside a transaction. The outcome of one that may go at once is None."""
    now, folds, carriers, fresh = rt.now(), dict[tuple[str | None, str], Fold](), [], []
    for new, may_fold in owed:
        key = new.source, new.title
        fold = (folds.get(key) or store.fold_of(rt.db, chat.key, new)) if may_fold else None
        if fold is None or not fold.takes(new, now):
            fold = Fold.begin(chat.key, new, now)
            if new.severity == "critical":
                post_queue.add(rt, PUSH, str(new.position), chat.place, priority=Priority.CRITICAL)
            else:
                fresh.append(str(new.position))
        if may_fold:
            folds[key] = fold
        carriers.append(fold)
    post_queue.add_all(rt, PUSH, fresh, chat.place)
    for fold in folds.values():
        store.save_fold(rt.db, fold)
    waiting = {fold.severity for fold in carriers if not fold.listed}
    prospects = {severity: _prospect(rt, chat, severity) for severity in waiting}
    return [PUSHED if fold.listed else prospects[fold.severity] for fold in carriers]


def deliver(rt: Runtime, chat: ChatChannel, position: int) -> PushStatus:
    """Send one push now if the allowance permits, after or along with those before it."""
    fold = store.fold_of(rt.db, chat.key, store.at(rt.db, position))
    if fold and fold.first < position <= fold.latest:
        position = fold.first
    Courier(rt, [PUSH]).hurry(PUSH, str(position), chat.place)
    return outcome(rt, chat, position)


def notifying_agents(rt: Runtime, subjects: Sequence[tuple[str, str]]) -> list[str]:
    """Return the agents whose notifications a post shows, given what the post is about."""
    authors = (store.author(rt.db, int(each)) for kind, each in subjects if kind == PUSH.name)
    return [*dict.fromkeys(filter(None, authors))]


def show_counts(rt: Runtime, *, with_buttons: bool) -> None:
    """Queue an edit of each post whose count of repeats has grown."""
    if not store.unshown_folds(rt.db):
        return
    with rt.db.transaction():
        for fold in store.unshown_folds(rt.db):
            listed, buttons = json.loads(fold.listed or ""), []
            if with_buttons and fold.total == 1:
                buttons = [[wording.mute_button(rt, store.at(rt.db, fold.first))]]
            post = Post(_text(rt, fold.channel, listed, fold.total), buttons=buttons)
            post_queue.edit(rt, REPEATS, f"{fold.channel} {listed[0]}", post)
            fold.shown = fold.count
            store.save_fold(rt.db, fold)


def outcome(rt: Runtime, chat: ChatChannel, position: int) -> PushStatus:
    """Return where a push stands now."""
    if post_queue.is_waiting(rt, PUSH, str(position), chat.place):
        return _waiting(post_queue.limiter(rt, chat.route))
    problem = store.refusal(rt.db, chat.key, position)
    return PushStatus("failed", problem) if problem else PUSHED


def _waiting(limiter: Limiter) -> PushStatus:
    return PushStatus("failed", limiter.problem, will_retry=True) if limiter.problem else QUEUED


def _prospect(rt: Runtime, chat: ChatChannel, severity: Severity) -> PushStatus | None:
    """Return the outcome of a new push, if it clearly has to wait."""
    limiter, is_critical = post_queue.limiter(rt, chat.route), severity == "critical"
    allowed = limiter.allowed(Priority.CRITICAL if is_critical else PUSH.priority, time.time())
    # In a storm the daemon sends the digests, so that producers do not all stop for each one.
    in_storm = rt.in_daemon and post_queue.holds_more_than(rt, allowed, PUSH, chat.place)
    return _waiting(limiter) if not allowed or (in_storm and not is_critical) else None


def _text(rt: Runtime, channel: str, listed: list[int], total: int) -> str:
    """Word a message that lists these of its `total` pushes, with their counts as they are now."""
    folds = store.folds_begun_by(rt.db, channel, listed)
    shown = [(store.at(rt.db, at), folds[at].count if at in folds else 1) for at in listed]
    if total > 1:
        return wording.digest_text(rt, shown, total)
    [(first, count)] = shown
    latest = store.at(rt.db, folds[first.position].latest) if count > 1 else first
    return wording.push_text(rt, first, latest, count)


def _channel(entry: QueuedPost) -> str:
    return f"telegram{entry.place}"


def _positions(entries: Sequence[QueuedPost]) -> list[int]:
    return [int(entry.subject) for entry in entries]
