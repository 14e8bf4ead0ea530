"""Telling the other devices' pages how things stand here, whenever that changes.

A device always tells of its open and failed orders, and of its checks, jobs and inboxes, so that
a page can show them while it sleeps. It tells of an order's whole conversation only to a page
that follows that order. No page polls, and the news yields to the mailbox's other traffic.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from typing import Any

from pydantic import BaseModel

from relay.features.messages import api as messages
from relay.features.messages.api import Message, MessageId
from relay.features.page import conversations, machinery, rows, store
from relay.features.page.store import MACHINERY, ORDERS, Heard
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.protocol.pacing import NEVER, Bucket
from relay.protocol.states import Activity
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.sync import outbox, peers
from relay.sync.envelopes import Envelope, Handler
from relay.sync.parcel import Timestamp
from relay.system import runner
from relay.tasks import Task

KIND, FOLLOW_KIND = "page", "follow"
FOLLOW_SECONDS = 5 * MINUTE
# An order that is over within this time is never told of.
QUICK_SECONDS = 3.0
_REST_SECONDS = 1.0
_ASKED, _OUTDATED = "asked by a page", "outdated"
_MODELS: dict[str, type[BaseModel]] = {ORDERS: rows.Rows, MACHINERY: machinery.Machinery}


class _News(LazyModel):
    """The body of a `page` envelope. `subject` is `orders`, `machinery` or an order's id."""

    subject: str
    at: Timestamp
    gist: str
    body: dict[str, Any]


class _Follow(LazyModel):
    """The body of a `follow` envelope. `gist` is that of the news which the page has."""

    id: MessageId
    gist: str = ""


class Teller:
    """Each `tell_…` returns whether something has to wait, so that it must be called again."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._paces: dict[tuple[str, str], Bucket] = defaultdict(lambda: Bucket(12, 30))
        # By peer and order: until when it follows, and the gist that it has.
        self.followers: dict[tuple[str, str], tuple[float, str]] = {}
        # By peer, its boot and order: when it was last asked to tell of that.
        self.followed: dict[tuple[str, str, str], float] = {}

    @classmethod
    def of(cls, rt: Runtime) -> "Teller":
        return rt.shared(__name__, lambda: cls(rt))

    def tell_orders(self) -> bool:
        rt, boots = self._rt, self._boots()
        if not boots:
            return False
        (going, rest), (failed, _) = messages.page_unfinished(rt), rows.recent_failures(rt)
        ours = {each.id: each for each in (*going, *failed) if _is_ours_to_tell(rt, each)}
        ripe = [each for each in ours.values() if not _is_young(rt, each)]
        shown, waits = rows.of(rt, ripe), len(ripe) < len(ours)
        for peer, boot in boots.items():
            news = [r for r in shown if r.worker != r.target or not _knows(peer, ours[r.id])]
            told = rows.Rows(rows=news, rest=rest if news else 0)
            waits |= self._tell_if_new(peer, boot, ORDERS, told, news and told.model_dump_json())
        return waits

    def tell_machinery(self) -> bool:
        if not (boots := self._boots()):
            return False
        told = machinery.for_a_peer(self._rt)
        waits = [self._tell_if_new(*each, MACHINERY, told, told.gist()) for each in boots.items()]
        return any(waits)

    def tell_followers(self) -> bool:
        waits = [self.tell_follower(*each) for each in list(self.followers)]
        return any(waits)

    def tell_follower(self, peer: str, order_id: str) -> bool:
        rt, (until, known) = self._rt, self.followers.get((peer, order_id), (NEVER, ""))
        order = messages.get_message(rt, order_id)
        if order is None or until < time.monotonic():
            self.followers.pop((peer, order_id), None)
            self._paces.pop((peer, order_id), None)
            return False
        told = conversations.for_a_peer(rt, order)
        if (gist := fingerprint(told.model_dump_json())) == known:
            return False
        if is_sent := self._send(peer, order_id, told, gist):
            self.followers[peer, order_id] = until, gist
        return not is_sent

    def _boots(self) -> dict[str, str]:
        seen = (peers.load(self._rt.db, name) for name in self._rt.settings.peers)
        return {peer.name: peer.presence.boot for peer in seen if peer.presence}

    def _tell_if_new(
        self, peer: str, boot: str, subject: str, body: BaseModel, gist: object
    ) -> bool:
        """A peer that has started afresh may have lost its state. No gist means nothing to tell."""
        key = _told_key(peer, subject)
        mark = fingerprint(gist, boot, self._rt.settings.here) if gist else None
        if mark == self._rt.db.recall(key):
            return False
        with self._rt.db.transaction():
            if is_sent := self._send(peer, subject, body, mark or ""):
                self._rt.db.remember(key, mark)
        return not is_sent

    def _send(self, peer: str, subject: str, body: BaseModel, gist: str) -> bool:
        rt, pace, now = self._rt, self._paces[peer, subject], time.monotonic()
        if pace.free_at() > now:
            return False
        pace.spend(now)
        fields = body.model_dump(mode="json", exclude_defaults=True)
        news = _News(subject=subject, at=rt.now(), gist=gist, body=fields).model_dump()
        expires = None if subject in _MODELS else rt.now() + FOLLOW_SECONDS
        outbox.enqueue(rt.db, Envelope(peer, KIND, new_id(), news, 1, expires, news_key=subject))
        return True


def follow(rt: Runtime, device: str, order_id: str, gist: str) -> None:
    """Have a device tell of an order for a while. Asking again soon costs nothing."""
    peer, teller, now = peers.load(rt.db, device), Teller.of(rt), time.monotonic()
    if peer.presence is None or not peer.is_awake(rt.now()):
        return
    key, lately = (device, peer.presence.boot, order_id), now - FOLLOW_SECONDS + MINUTE
    if teller.followed.get(key, NEVER) < lately:
        kept = {each: at for each, at in list(teller.followed.items()) if at > lately}
        teller.followed = kept | {key: now}
        body, expires = _Follow(id=order_id, gist=gist).model_dump(), rt.now() + FOLLOW_SECONDS
        outbox.enqueue(rt.db, Envelope(device, FOLLOW_KIND, new_id(), body, 1, expires, order_id))


def tell_afresh(rt: Runtime) -> None:
    """Since a backup was made, the peers may have been told anything."""
    for peer, subject in product(rt.settings.peers, _MODELS):
        rt.db.remember(_told_key(peer, subject), _OUTDATED)


def _is_ours_to_tell(rt: Runtime, order: Message) -> bool:
    """Its sender tells of it only until its destination can."""
    return order.is_here(rt.settings.here) or (order.via is None and order.delivered_at is None)


def _is_young(rt: Runtime, order: Message) -> bool:
    is_going_well = order.is_pending and order.activity in (None, Activity.WORKING)
    return (
        is_going_well and not order.earlier_runs and 0 <= rt.now() - order.sent_at < QUICK_SECONDS
    )


def _knows(peer: str, order: Message) -> bool:
    return peer in (order.via, order.recipient)


def _told_key(peer: str, subject: str) -> str:
    return f"page.told.{subject}.{peer}"


def _receive(rt: Runtime, envelope: Envelope) -> None:
    news = _News.model_validate(envelope.body)
    body = _MODELS.get(news.subject, conversations.Conversation).model_validate(news.body)
    store.save(rt, news.subject, Heard(envelope.peer, news.at, news.gist, body.model_dump_json()))


def _receive_follow(rt: Runtime, envelope: Envelope) -> None:
    """Answer in this commit, so that the news leaves with the acknowledgement."""
    asked, teller = _Follow.model_validate(envelope.body), Teller.of(rt)
    teller.followers[envelope.peer, asked.id] = time.monotonic() + FOLLOW_SECONDS, asked.gist
    teller.tell_follower(envelope.peer, asked.id)
    rt.db.touch(_ASKED)


def _receive_steer(rt: Runtime, envelope: Envelope) -> None:
    """Its page shows the request as pending until it hears again, even if nothing changes."""
    messages.receive_steer(rt, envelope)
    if rt.db.recall(key := _told_key(envelope.peer, ORDERS)):
        rt.db.remember(key, _OUTDATED)
        rt.db.touch(_ASKED)


async def _keep_telling(
    rt: Runtime, tell: Callable[[], bool], keys: list[str], idle: float | None = None
) -> None:
    with rt.db.signal("peers", *keys) as changed:
        while True:
            await asyncio.sleep(_REST_SECONDS)
            await changed.wait(_REST_SECONDS if await runner.run(tell) else idle)


async def _tell_of_work(rt: Runtime) -> None:
    teller, keys = Teller.of(rt), ["messages", "agents", "runs", _ASKED]
    await _keep_telling(rt, lambda: teller.tell_followers() | teller.tell_orders(), keys)


async def _tell_of_machinery(rt: Runtime) -> None:
    # No commit announces a file in an inbox, or that a check is late.
    await _keep_telling(rt, Teller.of(rt).tell_machinery, ["checks", "job_runs"], MINUTE)


async def tell_last(rt: Runtime) -> None:
    """What a daemon tells as it stops is all that the pages have until it is back."""
    await runner.run(Teller(rt).tell_orders)


HANDLERS: dict[str, Handler] = {
    KIND: Handler(_receive, yields=True),
    FOLLOW_KIND: Handler(_receive_follow),
    messages.STEER_KIND: Handler(_receive_steer, ordered=True),
}
TASKS: tuple[Task, ...] = (
    Task("news of orders", _tell_of_work),
    Task("news of checks and jobs", _tell_of_machinery),
)
