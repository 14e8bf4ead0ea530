"""Orders as rows: those that are stored here, and those that other devices have told of."""

from collections.abc import Sequence
from functools import cache, partial

from relay.features.agents.api import last_run
from relay.features.conversation.api import Wording, cause, heirs, sights
from relay.features.messages import api as messages
from relay.features.messages.api import Message, MessageRow
from relay.features.page import store
from relay.operations.models import Result
from relay.runtime import Runtime

LISTED_FAILURES = 10


class Rows(Result):
    """`rest` counts those that are left out."""

    rows: list[MessageRow]
    rest: int = 0


def of(rt: Runtime, found: Sequence[Message]) -> list[MessageRow]:
    say, going = Wording.of(rt), [each for each in found if each.is_order and each.is_unfinished]
    why = {each.order.id: cause(each, say) for each in sights(rt, going)}
    rows = [messages.page_row(rt, each, why.get(each.id)) for each in found]
    for row, message in zip(rows, found, strict=True):
        run = last_run(rt, message.id) if message.activity and not message.to_agent else None
        if run and run.conversation:  # A hook's run has none.
            row.worker = f"{message.recipient}/{run.agent}"
    return rows


def recent_failures(rt: Runtime) -> tuple[list[Message], int]:
    """Return the newest few, and count the others."""
    ids = messages.page_failures(rt)
    found = (messages.get_message(rt, each) for each in ids[:LISTED_FAILURES])
    return [*filter(None, found)], len(ids[LISTED_FAILURES:])


def heard(rt: Runtime) -> Rows:
    """Return the other devices' open and failed orders, unless this one knows better."""
    found, rest = dict[str, MessageRow](), 0
    for news in store.heard(rt, store.ORDERS):
        told = Rows.model_validate_json(news.body)
        rest += told.rest
        for row in told.rows:
            row.on = news.device
            if row.id not in found or _authority(row) > _authority(found[row.id]):
                found[row.id] = row
    return Rows(rows=[row for row in found.values() if _is_news(rt, row)], rest=rest)


def offer_heirs(rt: Runtime, rows: Sequence[MessageRow]) -> None:
    able = cache(partial(heirs, rt))
    for row in rows:
        row.heirs = able(row.worker) if "hand_over" in row.actions else []


def note_asked(rt: Runtime, device: str, order_id: str, action: messages.Action) -> None:
    """Show what a device has been asked to do, until it tells of its orders again."""
    for news in store.heard(rt, store.ORDERS):
        told = Rows.model_validate_json(news.body)
        for row in (each for each in told.rows if each.id == order_id):
            row.asked = action if news.device == device else row.asked
        if action == "dismiss":
            told.rows = [row for row in told.rows if row.id != order_id]
        store.save(rt, store.ORDERS, news._replace(body=told.model_dump_json()))


def _authority(row: MessageRow) -> tuple[int, bool]:
    """Of two devices that tell of one attempt, the one that does the work knows better."""
    return row.attempt, row.target.partition("/")[0] == row.on


def _is_news(rt: Runtime, row: MessageRow) -> bool:
    own = messages.get_message(rt, row.id)
    if own is None or not messages.is_first_hand(rt, own):
        return True
    # Only its destination knows which agent has an order that names none.
    is_current = own.is_unfinished and (own.attempt, own.activity) == (row.attempt, row.activity)
    return is_current and row.worker != row.target
