"""Taking the queued posts to Telegram, in order of priority and within each chat's limiter.

Whoever holds a chat's lock posts to it: the daemon, or a command that wants its own post to leave
now. An entry goes only once Telegram has answered, so a crash or a lost answer can repeat a post,
and nothing can drop one unreported.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from relay.errors import RelayError, SettingsError, StoreError
from relay.settings.routing import Route
from relay.store.locks import FileLock
from relay.system.connections import Unreachable
from relay.system.logs import log
from relay.telegram import post_queue
from relay.telegram.failures import Flooded, Refused, Uncertain
from relay.telegram.limiter import Limiter, Priority
from relay.telegram.post import Place, SentPost
from relay.telegram.post_queue import EDIT_SECONDS, Batch, Kind, Queue, QueuedPost, QueueHead

if TYPE_CHECKING:
    from relay.runtime import Runtime

TURN_SECONDS = 1.0
_IN_FLIGHT_SECONDS = 5.0
# Debounce, so that a burst of commits causes one pass.
GATHER_SECONDS = 0.1
# The loop's clock stops while the lid is shut, so no wait is longer than this.
LONGEST_WAIT = 30.0
_PASSING = (Flooded, Unreachable, Uncertain, SettingsError, StoreError)

# A bot's id, and the id of one of its chats.
Chat = tuple[int, int]


class Next(NamedTuple):
    """The queue whose turn it is in one chat, and the seconds until it may go."""

    wait: float
    queue: Queue
    route: Route


class Courier:
    """Posts for the kinds that it is given, and for any other whose entries have their content."""

    def __init__(self, rt: "Runtime", kinds: Iterable[Kind]) -> None:
        self._rt = rt
        self._kinds: Mapping[str, Kind] = {kind.name: kind for kind in kinds}

    async def run(self) -> None:
        """The daemon's task. Chats are served apart, so that an upload holds up only its own."""
        import asyncio

        from relay.system import runner

        busy: set[Chat] = set()

        async def serve(chat: Chat) -> None:
            await runner.run(self.post_next, chat)
            busy.remove(chat)
            changed.set()

        with self._rt.db.signal("posts", "limiters") as changed:
            async with asyncio.TaskGroup() as group:
                while True:
                    waits = []
                    for chat, turn in (await runner.run(self.look)).items():
                        if turn.wait > 0:
                            waits.append(min(turn.wait, LONGEST_WAIT))
                        elif chat not in busy:
                            busy.add(chat)
                            group.create_task(serve(chat))
                    await asyncio.sleep(GATHER_SECONDS if waits else 0)
                    await changed.wait(min(waits) - GATHER_SECONDS if waits else None)

    def look(self) -> dict[Chat, Next]:
        """Return what goes next in each chat that has anything waiting, and report any trouble."""
        rt, found = self._rt, dict[Chat, Next]()
        for queue in post_queue.queues(rt):
            part = self._kind(queue).part
            try:
                route = rt.poster.current(queue.place.route(rt.settings))
            except RelayError as error:  # The settings have changed, and may change back.
                rt.health.failed(part, f"posts are waiting: {error}")
                continue
            limiter, now = post_queue.limiter(rt, route), time.time()
            if limiter.problem:
                rt.health.failed(part, f"posts are waiting: {limiter.problem}")
            # No edit is due this late, unless the clock has been set back.
            due = queue.due if queue.due <= now + EDIT_SECONDS else now
            if queue.priority is Priority.REACTION:  # Reactions wait for plain sends too.
                quiet = rt.now() - post_queue.last_posted_at(rt, route)
                due = now + limiter.interval - quiet if quiet >= 0 else now
            wait = max(0, limiter.next_try(queue.priority) - now, due - now)
            if (chat := (route.bot.id, route.chat_id)) not in found or wait < found[chat].wait:
                found[chat] = Next(wait, queue, route)
        return found

    def post_next(self, chat: Chat) -> None:
        with _lock(self._rt, chat):
            if (turn := self.look().get(chat)) and not turn.wait:
                self._post(turn.queue, turn.route)

    def hurry(self, kind: Kind, subject: str, place: Place) -> None:
        """Post about one subject now if the limiter allows, after those of its kind before it."""
        rt = self._rt
        route = rt.poster.current(place.route(rt.settings))
        lock = _lock(rt, (route.bot.id, route.chat_id))
        if not lock.acquire(TURN_SECONDS):
            return
        try:
            while post_queue.is_due(rt, kind, subject, place):
                ours = (q for q in post_queue.queues(rt) if q[2:] == (kind.name, place, 0))
                if (queue := next(ours, None)) is None or not self._post(queue, route):
                    return
        finally:
            lock.release()

    def _post(self, queue: Queue, route: Route) -> bool:
        """Make one request if the limiter allows, and return whether Telegram decided on it."""
        rt, kind = self._rt, self._kind(queue)
        limiter = post_queue.limiter(rt, route)
        allowed = limiter.allowed(queue.priority, time.time())
        if not allowed or not (waiting := post_queue.entries(rt, queue, kind.lookahead)):
            return False
        # Saved first, so that whoever comes during a slow call sees the allowance as it is.
        limiter = limiter.spent(time.time(), senders=max(1, len(list(rt.settings.table)) - 1))
        with rt.db.transaction(synced=False):
            post_queue.save(rt, limiter)
        first, batch = waiting[0], None
        try:
            if first.action != "send":
                self._amend(kind, first, route)
                self._settle(kind, limiter, [first])
                return True
            if first.content is None:
                batch = kind.compose(rt, QueueHead(waiting, allowed, limiter.interval))
            else:
                batch = Batch(post_queue.post_in(first.content), [first])
            sent = rt.poster.post(route, batch.post)
        except Flooded as flood:
            post_queue.save(rt, limiter.flooded(time.time(), flood.seconds))
            return False
        except _PASSING as error:
            uncertain = isinstance(error, Uncertain)
            post_queue.save(rt, limiter.failed(time.time(), str(error), uncertain=uncertain))
            return False
        except Exception as error:  # An entry that cannot be worded must not block the chat.
            self._drop(kind, limiter, batch.entries if batch else [first], error)
        else:
            self._accept(kind, limiter, batch, sent)
        return True

    def _amend(self, kind: Kind, entry: QueuedPost, route: Route) -> None:
        """Edit or react. The owner may have deleted the message, so a refusal is no fault."""
        rt = self._rt
        if (number := post_queue.newest_number(rt, route, kind.name, entry.subject)) is None:
            return
        sent, target = SentPost(route.bot.id, route.chat_id, number), {"message_id": number}
        if entry.action == "edit":
            post_queue.remember(rt, kind, [entry.subject], entry.place, sent)
            edited = post_queue.post_in(entry.content or "").as_edit()
            with suppress(Refused):
                rt.poster.call(route, "editMessageText", target | edited)
        elif len(post_queue.about(rt, sent)) == 1:  # A reaction on joined lines would mislead.
            reaction = {"reaction": [{"type": "emoji", "emoji": entry.content}]}
            with suppress(Refused, Uncertain):
                rt.poster.call(route, "setMessageReaction", target | reaction)

    def _accept(self, kind: Kind, limiter: Limiter, batch: Batch, sent: SentPost) -> None:
        rt, first = self._rt, batch.entries[0]
        about = [entry.subject for entry in batch.entries] if batch.about is None else batch.about
        with rt.db.transaction():
            post_queue.remember(rt, kind, about, first.place, sent)
            if left := self._settle(kind, limiter, batch.entries, more=batch.more):
                kind.accepted(rt, batch._replace(entries=left), sent)
            if len(left) == 1 and (changed := left[0].content) and changed != first.content:
                # It was edited while it was on its way.
                post_queue.edit(rt, kind, left[0].subject, post_queue.post_in(changed), soon=True)

    def _drop(
        self, kind: Kind, limiter: Limiter, ours: Sequence[QueuedPost], error: Exception
    ) -> None:
        rt = self._rt
        if not isinstance(error, RelayError):
            log.exception("post.crashed", kind=kind.name)
            error = RelayError("this is a fault in relay. See the daemon's log.")
        log.warning("post.refused", kind=kind.name, count=len(ours), problem=str(error))
        with rt.db.transaction():
            if left := self._settle(kind, limiter, ours):
                if left[0].content:  # Those behind it may make no sense alone.
                    post_queue.withdraw(rt, kind, left[0].subject, left[0].place)
                kind.refused(rt, left, error)

    def _settle(
        self, kind: Kind, limiter: Limiter, entries: Sequence[QueuedPost], *, more: bool = False
    ) -> list[QueuedPost]:
        self._rt.health.succeeded(kind.part)
        with self._rt.db.transaction():
            post_queue.save(self._rt, limiter.answered())
            return post_queue.finish(self._rt, entries, more=more)

    def _kind(self, queue: Queue) -> Kind:
        return self._kinds.get(queue.kind) or Kind(queue.kind, queue.priority)


def subjects_of(rt: "Runtime", sent: SentPost) -> list[tuple[str, str]]:
    """Return what a post that the owner has answered is about.

    A tap or a reply can overtake Telegram's answer to the post, so one in flight is waited for.
    """
    if known := post_queue.about(rt, sent):
        return known
    lock = _lock(rt, (sent.bot_id, sent.chat_id))
    if lock.acquire(_IN_FLIGHT_SECONDS):
        lock.release()
    return post_queue.about(rt, sent)


def _lock(rt: "Runtime", chat: Chat) -> FileLock:
    return FileLock(rt.paths.state / "posting" / f"{chat[0]}.{chat[1]}")
