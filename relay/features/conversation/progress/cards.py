"""Keeping the cards in the chat up to date: those of the owner's orders, and of watched turns."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from relay.errors import SettingsError
from relay.features.agents.api import Sighting, watched_turns
from relay.features.conversation.progress import card, pace
from relay.features.conversation.progress.card import QUICK_SECONDS, Card
from relay.features.conversation.progress.sight import Sight
from relay.features.conversation.progress.store import WATCH, Drawn, OrderCard, Watch, look_of
from relay.features.conversation.progress.wording import Wording
from relay.features.messages.api import CARD, Message, asked_at, get_message, waiting_holds
from relay.protocol.header import MOST_PARTS
from relay.protocol.pacing import Bucket
from relay.protocol.text import LINE_LIMIT, for_terminal, is_blank, units
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.telegram import post_queue
from relay.telegram.markdown import render
from relay.telegram.post import Button, Place
from relay.telegram.post_queue import Kind, Priority

# The last news of the files that were changed may come this long after the result.
_LINGER_SECONDS = MINUTE


class _Redraw(NamedTuple):
    kind: Kind
    drawn: Drawn
    card: Card
    is_new: bool
    # What follows it, in the same commit.
    then: Callable[[], None] | None = None

    @property
    def is_correction(self) -> bool:
        """Whether the card shows work that has ended, or a wait that is over."""
        return not self.is_new and self.card.stage not in ("waiting", self.drawn.stage)


def look(rt: Runtime, sights: Sequence[Sight], troubled: Collection[str], say: Wording) -> bool:
    """Draw what the budget allows, and return whether anything is left for later.

    An order that is `troubled` has a post that says more than a new card would.
    """
    due = [*_of_orders(rt, sights, troubled, say), *_of_watches(rt, say)]
    chats: dict[int, list[_Redraw]] = defaultdict(list)
    budgets: dict[int, Bucket] = {}
    for each in due:
        try:
            route = Place.parse(each.drawn.place).route(rt.settings)
        except SettingsError:  # This device no longer has that bot.
            continue
        chats[route.bot.id].append(each)
        budgets[route.bot.id] = post_queue.budget(rt, route)
    is_behind = False
    for bot, redraws in chats.items():
        by_subject = {each.drawn.subject: each for each in redraws}
        changes = [_change(each, say.now) for each in redraws]
        chosen = pace.choose(changes, budgets[bot], time.monotonic())
        for change in chosen:
            _draw(rt, by_subject[change.key])
        is_behind |= len(chosen) < len(changes)
    return is_behind


def show_spoken(rt: Runtime, order: Message, words: str) -> None:
    """Give a new order its card at once, with the words that were made of its voice notes."""
    if drawn := _first(rt, order):
        drawn.spoken = rt.redact(words)
        drawn.save(rt)


def stop_watching(address: str, say: Wording) -> Button:
    return Button(say.tr("Stop watching"), f"watch:off:{fingerprint(address)}")


def _change(redraw: _Redraw, now: float) -> pace.Change:
    drawn, wanted = redraw.drawn, redraw.card
    is_of_state, age = fingerprint(wanted.state) != drawn.state, now - wanted.since
    waited = now - drawn.at
    return pace.Change(drawn.subject, redraw.is_new, is_of_state, age, waited, redraw.is_correction)


def _draw(rt: Runtime, redraw: _Redraw) -> None:
    kind, drawn, wanted, is_new, then = redraw
    if redraw.is_correction:  # Otherwise a run of answers would hold it back without end.
        kind = replace(kind, priority=Priority.ANSWER)
    drawn.stage = wanted.stage
    drawn.look, drawn.state, drawn.at = look_of(wanted.post), fingerprint(wanted.state), rt.now()
    post = replace(wanted.post, reply_to=drawn.reply_to if isinstance(drawn, OrderCard) else None)
    with rt.db.transaction():
        if is_new:
            post_queue.add(rt, kind, drawn.subject, Place.parse(drawn.place), post)
        else:
            post_queue.edit(rt, kind, drawn.subject, post, soon=True)
        drawn.save(rt)
        if then:
            then()


def _of_orders(
    rt: Runtime, sights: Sequence[Sight], troubled: Collection[str], say: Wording
) -> Iterator[_Redraw]:
    records = OrderCard.every(rt)
    held = {hold.message_id for hold in waiting_holds(rt)} if sights else set()
    for sight in sights:
        order, drawn = sight.order, records.pop(sight.order.id, None)
        if drawn is None:
            is_quiet = order.id in troubled or order.id in held
            if is_quiet or not card.is_wanted(sight, say.now) or not (drawn := _first(rt, order)):
                continue
        wanted = card.of_order(sight, say, is_reply=bool(drawn.reply_to), spoken=drawn.spoken)
        is_posted = bool(post_queue.posted(rt, CARD, order.id))
        if not (order.is_unfinished or is_posted or drawn.spoken):
            post_queue.withdraw(rt, CARD, order.id)
        elif look_of(wanted.post) != drawn.look:
            yield _Redraw(CARD, drawn, wanted, is_new=not (drawn.look or is_posted))
            continue
        if not order.is_unfinished and say.now - order.history[-1][0] > _LINGER_SECONDS:
            drawn.delete(rt)
    for orphan in records.values():
        if get_message(rt, orphan.subject) is None:
            orphan.delete(rt)


def _first(rt: Runtime, order: Message) -> OrderCard | None:
    """A card shows commands and paths, so one for an order from a group goes to the owner alone."""
    if (typed := asked_at(rt, order)) is None:
        return None
    if isinstance(typed.place.chat, int) and typed.place.chat < 0:
        return OrderCard(subject=order.id, place=str(Place(typed.place.bot)))
    return OrderCard(subject=order.id, place=str(typed.place), reply_to=typed.number)


def _of_watches(rt: Runtime, say: Wording) -> Iterator[_Redraw]:
    for address, watch in Watch.every(rt).items():
        # An edit goes to the newest post about an agent, so each must leave before the next.
        if post_queue.is_waiting(rt, WATCH, address):
            continue
        turns = [t for t in watched_turns(rt, address, watch.since) if t.trail.began > watch.done]
        if not turns:
            continue
        turn, is_over = turns[0], turns[0].last_words is not None or len(turns) > 1
        off = stop_watching(address, say)
        wanted = card.of_turn(address, turn.trail, say, off, is_over=is_over)
        finish = partial(_finish, rt, watch, turn)
        if is_over and not watch.look:
            with rt.db.transaction():
                finish()
        elif is_over:
            yield _Redraw(WATCH, watch, wanted, False, finish)
        elif look_of(wanted.post) != watch.look and say.now - turn.trail.began >= QUICK_SECONDS:
            yield _Redraw(WATCH, watch, wanted, is_new=not watch.look)


def _finish(rt: Runtime, watch: Watch, turn: Sighting) -> None:
    """Post a turn's last words, and let the next turn have a card of its own."""
    if turn.last_words and not is_blank(turn.last_words):
        prefix, is_quiet = f"💬 {watch.subject}: ", rt.settings.is_quiet_at(rt.now())
        parts = render(for_terminal(turn.last_words), prefix, LINE_LIMIT - units(prefix))
        posts = [replace(each, silent=is_quiet) for each in islice(parts, MOST_PARTS)]
        post_queue.add(rt, WATCH, watch.subject, Place.parse(watch.place), *posts)
    watch.look, watch.state, watch.since, watch.done = "", "", turn.at, turn.trail.began
    watch.save(rt)
