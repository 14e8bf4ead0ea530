"""Seeing and steering the orders of every device."""

from collections.abc import Callable
from datetime import datetime

from relay.errors import RelayError
from relay.features.conversation.api import manner_of
from relay.features.messages import api as messages
from relay.features.messages.api import MessageRow, RowsRequest, Steer
from relay.features.page import conversations, news, rows, store
from relay.features.page.conversations import Conversation
from relay.features.page.rows import Rows
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import operation
from relay.protocol.addresses import parse_address
from relay.protocol.devices import OWNER
from relay.protocol.states import Activity
from relay.protocol.text import composed
from relay.protocol.times import moment
from relay.runtime import Runtime


class Needs(Result):
    questions: Rows
    stuck: Rows
    failed: Rows
    under_way: Rows


class Listing(Rows):
    """`elsewhere` are the open and failed orders that only other devices have."""

    elsewhere: list[MessageRow]


class OpenRequest(Request):
    id: str
    on: str | None = None


class Opened(Conversation):
    """`device` is the other one that does the work, which last told of it at `told_at`."""

    device: str | None = None
    told_at: datetime | None = None


class OrderRequest(Request):
    to: str
    text: str
    re: str | None = None
    joins: bool = False


class Given(Result):
    id: str


class SteerRequest(Steer):
    on: str | None = None


@operation("page.needs", read_only=True, page=True)
def needs(context: Context, request: Nothing) -> Needs:
    rt = context.rt
    messages.settle(rt)
    (going, more), (failed, more_failed) = messages.page_unfinished(rt), rows.recent_failures(rt)
    heard = rows.heard(rt)
    found = {row.id: row for row in (*rows.of(rt, [*going, *failed]), *heard.rows)}
    rows.offer_heirs(rt, [*found.values()])
    groups = {name: Rows(rows=[]) for name in Needs.model_fields}
    for row in sorted(found.values(), key=lambda row: row.created_at, reverse=True):
        groups[_group_of(row)].rows.append(row)
    groups["under_way"].rest, groups["failed"].rest = more + heard.rest, more_failed
    return Needs(**groups)


@operation("page.messages", read_only=True, page=True)
def list_messages(context: Context, request: RowsRequest) -> Listing:
    rt = context.rt
    found, rest = messages.page_listed(rt, request)
    own = rows.of(rt, found)
    heard = [] if request.before else [*filter(_matcher(request), rows.heard(rt).rows)]
    elsewhere = [row for row in heard if messages.get_message(rt, row.id) is None]
    rows.offer_heirs(rt, [*own, *elsewhere])
    return Listing(rows=own, rest=rest, elsewhere=elsewhere)


@operation("page.message", read_only=True, page=True)
def open_message(context: Context, request: OpenRequest) -> Opened:
    """Show what is known here at once, and have the device that does the work tell the rest."""
    rt = context.rt
    messages.settle(rt)
    row = next((each for each in rows.heard(rt).rows if each.id == request.id), None)
    heard = next(reversed(store.heard(rt, request.id)), None)
    told = heard and conversations.told_by(heard.device, heard.body)
    is_elsewhere = row or told or request.on in rt.settings.peers
    own = (messages.get_message if is_elsewhere else messages.find_message)(rt, request.id)
    if own and (messages.is_first_hand(rt, own) or not (told or row)):
        shown = conversations.stored(rt, own)
        device = own.recipient if own.is_order and own.delivered_at else None
        is_settled = told and _is_settled(told, shown)
        if told:
            conversations.complete(shown, told)
    else:
        shown, device, is_settled = *_from_afar(rt, request, row, told), False
    if device not in rt.settings.peers:
        device = None
    elif device and not is_settled:
        news.follow(rt, device, shown.entries[0].id, heard.gist if heard else "")
    conversations.render(shown)
    rows.offer_heirs(rt, shown.entries)
    return Opened(**dict(shown), device=device, told_at=moment(heard.at) if heard else None)


@operation("page.order", page=True)
def order(context: Context, request: OrderRequest) -> Given:
    """Give an order, add to a turn, or run one of the agent's own commands, as in the chat."""
    rt = _for_the_owner(context)
    to = parse_address(request.to, rt.settings.table)
    manner = manner_of(rt, to, request.text, joins=request.joins)
    fields = request.model_dump(exclude={"joins"}) | {"manner": manner}
    return Given(id=call(messages.order, context, fields).message.id)


@operation("page.steer", page=True)
def steer(context: Context, request: SteerRequest) -> Result:
    """Do one of a row's actions, here or on the device that has told of it."""
    rt = _for_the_owner(context)
    asked = Steer(**request.model_dump(exclude={"on"}))
    if request.on in (None, rt.settings.here):
        messages.steer(rt, asked)
    else:
        _ask(rt, rt.settings.table.find(request.on or "").name, asked)
    return Result()


@operation("page.dismiss_all", page=True)
def dismiss_all(context: Context, request: Nothing) -> Result:
    rt = _for_the_owner(context)
    with rt.db.transaction():
        for each in messages.page_failures(rt):
            failed = messages.find_message(rt, each)
            if not (failed.activity or failed.stop_requested):
                messages.steer(rt, Steer(id=each, attempt=failed.attempt, action="dismiss"))
        for row in rows.heard(rt).rows:
            if row.on and "dismiss" in row.actions:
                _ask(rt, row.on, Steer(id=row.id, attempt=row.attempt, action="dismiss"))
    return Result()


def _for_the_owner(context: Context) -> Runtime:
    if context.origin() != OWNER.name:
        raise RelayError("only the page speaks for the owner. Use `relay stop` or `relay retry`.")
    return context.rt


def _ask(rt: Runtime, device: str, asked: Steer) -> None:
    with rt.db.transaction():
        messages.ask_to_steer(rt, device, asked)
        rows.note_asked(rt, device, asked.id, asked.action)


def _group_of(row: MessageRow) -> str:
    if "answer" in row.actions:
        return "questions"
    if row.activity in (Activity.STALLED, Activity.LIMITED):
        return "stuck"
    if row.state == "FAILED" and not row.activity:
        return "stuck" if "cancel" in row.actions else "failed"
    return "under_way"


def _matcher(request: RowsRequest) -> Callable[[MessageRow], bool]:
    words = composed(request.search or "").strip().casefold()

    def matches(row: MessageRow) -> bool:
        is_shown = {"open": row.is_unfinished, "failed": row.state == "FAILED"}
        is_for = request.to in (None, row.target, row.target.partition("/")[0])
        text = composed(f"{row.id} {row.source} {row.worker} {row.text}").casefold()
        return is_shown.get(request.show, True) and is_for and words in text

    return matches


def _is_settled(told: Conversation, own: Conversation) -> bool:
    """Whether the other device has told of all of it, and has nothing more to come."""
    known = {(each.id, each.attempt) for each in told.entries if not each.is_unfinished}
    return all((each.id, each.attempt) in known for each in (*told.entries, *own.entries))


def _is_later(rt: Runtime, row: MessageRow) -> bool:
    """Whether a row is newer than its conversation, which may be from an earlier visit."""
    listed_at = max(each.at for each in store.heard(rt, store.ORDERS) if each.device == row.on)
    return listed_at > store.heard(rt, row.id)[-1].at


def _from_afar(
    rt: Runtime, request: OpenRequest, row: MessageRow | None, told: Conversation | None
) -> tuple[Conversation, str | None]:
    """Return an order that is not stored here, and the device to follow it on."""
    if told and not (row and row.attempt > told.entries[0].attempt):
        first = told.entries[0]
        if row and _is_later(rt, row):
            first = told.entries[0] = first.model_copy(update=dict(row) | {"text": first.text})
        first.asked = row.asked if row else None
        has_moved = first.runs and not row
        return told, first.target.partition("/")[0] if has_moved else (row or first).on
    if row:
        return conversations.of_row(row), row.on
    news.follow(rt, request.on or "", request.id, "")
    raise RelayError(rt.tr("{device} has not told of this order yet.", device=request.on))
