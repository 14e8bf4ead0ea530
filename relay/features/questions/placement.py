"""Showing a question by one of the `ways`, and withdrawing it. Call these in a transaction."""

from collections.abc import Sequence
from dataclasses import replace

from relay.errors import RelayError
from relay.features.messages.api import get_message, order_behind, typed_at
from relay.features.questions import card, lifecycle, store, ways, wire
from relay.features.questions.model import QuestionRecord, QuestionState, Resolution
from relay.protocol.devices import OWNER
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT
from relay.telegram import post_queue
from relay.telegram.post import Place
from relay.telegram.post_queue import Kind, Posted, QueuedPost

TAKE_SECONDS = 20.0
# How long a question waits for a listener that is starting, or for its order's device to restart.
PATIENCE_SECONDS = MINUTE
_MOVED = Resolution(state=QuestionState.MOVED)


def show(rt: Runtime, record: QuestionRecord, way: str) -> QuestionRecord:
    """Show a question that is not shown anywhere."""
    question = record.question
    if record.origin:
        event = "declined" if way == ways.PLAIN else "taken"
        wire.report(rt, record.origin, wire.WireReport(id=record.id, event=event))
        if event == "declined":  # The origin has other ways to try.
            return store.save(rt, replace(record, way=ways.LISTED))
    if peer := ways.peer_of(way):
        take_by = rt.now() + (PATIENCE_SECONDS if way == home(rt, question.order) else TAKE_SECONDS)
        wire.offer(rt, peer, question, take_by)
        return store.save(rt, replace(record, way=way, take_by=take_by, tried=(*record.tried, way)))
    name = card.new_name(record.id)
    posts = card.opening(rt, question, name, with_buttons=way != ways.PLAIN)
    place, number = whereabouts(rt, record, way)
    post_queue.add(rt, card.POSTS, name, place, *(replace(p, reply_to=number) for p in posts))
    return store.save(rt, replace(record, way=way, card=name))


def leave(rt: Runtime, record: QuestionRecord) -> QuestionRecord:
    """Withdraw a question from where it is shown."""
    lifecycle.close_card(rt, record, _MOVED)
    if peer := ways.peer_of(record.way):
        wire.verdict(rt, peer, record.id, _MOVED)
    return store.save(rt, replace(record, way=None, card=None, take_by=None))


def list_on(rt: Runtime, record: QuestionRecord, peers: Sequence[str]) -> None:
    for peer in peers:
        wire.copy(rt, peer, record.question)
    store.save(rt, replace(record, listed_on=(*record.listed_on, *peers)))


def place_of(way: str) -> Place:
    return Place(CHAT_BOT if way == ways.CHAT else "")


def whereabouts(rt: Runtime, record: QuestionRecord, way: str) -> tuple[Place, int | None]:
    """Return where a card goes by one of this device's bots, and the message that it replies to."""
    private, typed = place_of(way), typed_in_chat(rt, record.question.order)
    if typed is None or typed.place.bot != private.bot or ways.BESIDE_ORDER in record.tried:
        return private, None
    if int(typed.place.chat) < 0 and not record.question.may_go_to_group:
        return private, None
    return typed.place, typed.number


def home(rt: Runtime, order_id: str | None) -> str | None:
    """Return the way to the chat in which the owner gave an order."""
    if typed := typed_in_chat(rt, order_id):
        return ways.CHAT if typed.place.bot == CHAT_BOT else ways.OWN
    order = get_message(rt, order_id) if order_id else None
    via = order.via if order and order.by_owner else None
    return ways.through(via) if via and via != OWNER.name else None


def order_of(rt: Runtime, handling: str | None) -> str | None:
    """Return the order that an agent or a hook works on, while it has this message in hand."""
    message = get_message(rt, handling) if handling else None
    return order_behind(rt, message) if message else None


def typed_in_chat(rt: Runtime, order_id: str | None) -> Posted | None:
    """A chat is known by its id only where the owner wrote. Other orders have a line of relay's."""
    shown = typed_at(rt, order_id) if order_id else None
    return shown if shown and isinstance(shown.place.chat, int) else None


class _Cards(Kind):
    def refused(self, rt: Runtime, entries: Sequence[QueuedPost], error: RelayError) -> None:
        """Try the next way. After the last, only the page and the terminal are left."""
        name = entries[0].subject
        record = store.get(rt, card.question_id(name))
        if record and record.card == name and record.way:
            failed = record.way if entries[0].place == place_of(record.way) else ways.BESIDE_ORDER
            way = failed if failed == ways.PLAIN else None
            problem = str(error) if way else None
            tried = (*record.tried, failed)
            store.save(rt, replace(record, way=way, card=None, tried=tried, problem=problem))


CARDS = _Cards(card.POSTS.name, card.POSTS.priority)
