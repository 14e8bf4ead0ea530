"""Showing a question by one of the `ways`, and withdrawing it. Call these in a transaction."""

from collections.abc import Sequence
from dataclasses import replace

from relay.errors import RelayError
from relay.features.questions import card, lifecycle, store, ways, wire
from relay.features.questions.model import QuestionRecord, QuestionState, Resolution
from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT
from relay.telegram import post_queue
from relay.telegram.post import Place
from relay.telegram.post_queue import Kind, QueuedPost

TAKE_SECONDS = 20.0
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
        take_by = rt.now() + TAKE_SECONDS
        wire.offer(rt, peer, question, take_by)
        return store.save(rt, replace(record, way=way, take_by=take_by, tried=(*record.tried, way)))
    name = card.new_name(record.id)
    posts = card.opening(question, name, with_buttons=way != ways.PLAIN)
    post_queue.add(rt, card.POSTS, name, place_of(way), *posts)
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


class _Cards(Kind):
    def refused(self, rt: Runtime, entries: Sequence[QueuedPost], error: RelayError) -> None:
        """Try the next way. After the last, only the page and the terminal are left."""
        name = entries[0].subject
        record = store.get(rt, card.question_id(name))
        if record and record.card == name and record.way:
            way = record.way if record.way == ways.PLAIN else None
            problem = str(error) if way else None
            tried = (*record.tried, record.way)
            store.save(rt, replace(record, way=way, card=None, tried=tried, problem=problem))


CARDS = _Cards(card.POSTS.name, card.POSTS.priority)
