"""Asking, and waiting for the answer. The wait needs only the database, so it outlasts a daemon."""

from dataclasses import replace

from relay.errors import RelayError
from relay.features.questions import card, lifecycle, placement, store, ways
from relay.features.questions.model import Question, QuestionRecord, QuestionState, Resolution
from relay.operations.context import Context
from relay.operations.steps import Sleep, Steps
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.settings.routing import owner_route
from relay.store.locks import FileLock
from relay.telegram import post_queue
from relay.telegram.courier import Courier

MOST_OPEN = 30
LOOK_SECONDS = 0.5
# How long a question stays open for an asker who has been told to come back for its answer.
RETURN_SECONDS = 5 * MINUTE
_ABANDONED = Resolution(state=QuestionState.ABANDONED)


def ask(
    context: Context, question: Question, *, patience: float | None = None
) -> Steps[QuestionRecord]:
    """Put a question unless it is known, and return it once it has closed.

    After `patience` seconds it is returned open.
    """
    rt, lock = context.rt, FileLock(lifecycle.asker_lock(context.rt, question.id))
    if not lock.acquire(timeout=1):
        raise RelayError("another call is already waiting for this question's answer.")
    try:
        # A daemon's lock dies with it, and its caller then comes back through the next one.
        outlasts = rt.in_daemon and patience is not None
        _open(rt, question, rt.now() + (patience or 0) + MINUTE if outlasts else 0)
        try:
            return (yield from _wait(context, question.id, patience))
        except BaseException:
            _post_unaided(rt, lifecycle.settle(rt, question.id, _ABANDONED)[0])
            raise
    finally:
        lock.release()


def _open(rt: Runtime, question: Question, kept_until: float) -> None:
    owner_route(rt.settings)  # Settings that cannot reach the owner fail now, and not in an hour.
    with rt.db.transaction():
        if known := store.get(rt, question.id):
            store.save(rt, replace(known, kept_until=kept_until))
        elif has_room(rt):
            store.add(rt, QuestionRecord(question, kept_until=kept_until))
        else:
            raise RelayError(
                f"{MOST_OPEN} questions are already waiting for the owner. Ask again when some "
                "have been answered; `relay questions` lists them."
            )


def has_room(rt: Runtime) -> bool:
    """Questions go first in the chat, so a loop that asks must not queue them without end."""
    places = {queue.place for queue in post_queue.queues(rt) if queue.kind == card.POSTS.name}
    is_jammed = any(post_queue.holds_more_than(rt, 2 * MOST_OPEN, card.POSTS, at) for at in places)
    own = [record for record in lifecycle.still_open(rt) if not record.origin]
    return len(own) < MOST_OPEN and not is_jammed


def _wait(context: Context, question_id: str, patience: float | None) -> Steps[QuestionRecord]:
    rt, warned = context.rt, set[str]()
    give_up = None if patience is None else rt.now() + patience
    with rt.db.signal("questions") as changed:
        while True:
            rt.recall_clock()
            if context.gone():
                lifecycle.settle(rt, question_id, _ABANDONED)
            record = _post_unaided(rt, lifecycle.current(rt, store.find(rt, question_id)))
            if not record.is_open:
                return record
            if (warning := _warning(record)) and warning not in warned:
                warned.add(warning)
                context.warn(warning)
            if give_up is not None and rt.now() >= give_up:
                with rt.db.transaction():
                    record = store.find(rt, question_id)
                    return store.save(rt, replace(record, kept_until=rt.now() + RETURN_SECONDS))
            yield Sleep(LOOK_SECONDS, changed)


def _post_unaided(rt: Runtime, record: QuestionRecord) -> QuestionRecord:
    """With no daemon nobody listens, and nobody else would post the card or close it."""
    if rt.daemon_is_running():
        return record
    if record.is_open and record.way is None:
        with rt.db.transaction():
            record = store.find(rt, record.id)
            if record.is_open and record.way is None:
                record = placement.show(rt, record, ways.PLAIN)
    if record.card and record.way and (record.way == ways.PLAIN or not record.is_open):
        place, _ = placement.whereabouts(rt, record, record.way)
        Courier(rt, [placement.CARDS]).hurry(card.POSTS, record.card, place)
    return record


def _warning(record: QuestionRecord) -> str | None:
    if record.way != ways.PLAIN:
        return None
    how = f"`relay answer {record.id[:8]} TEXT` at a terminal here, or the page, answers it."
    if record.problem:
        return f"the question could not be posted: {record.problem} {how}"
    return f"relay listens to no bot just now, so the question has no buttons. {how}"
