"""Messages on the page: what needs the owner, the list of all, and one with its thread."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from relay.faces.web import markdown
from relay.features.messages import store
from relay.features.messages.attachments import paths_of
from relay.features.messages.model import Message
from relay.features.messages.operations import control, history, send
from relay.features.messages.orders import expiry, threads
from relay.features.messages.orders.obstacles import why_stuck
from relay.features.messages.views import HistoryEntry, IdRequest, view
from relay.operations.context import Context
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import operation
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.states import ANSWERED_FAILED, EXPIRED, State
from relay.protocol.text import excerpt
from relay.protocol.times import DAY, moment
from relay.runtime import Runtime

PAGE_SIZE = 50
LISTED = 10
FAILURES_LAST = 7 * DAY
# A longer text is shown as it is, since rendering it again with each change would be slow.
_LONGEST_RENDERED = 50_000
_DISMISSED = "page.dismissed"
_FILTERS: dict[str, dict[str, object]] = {
    "all": {},
    "commands": {"type": "명령"},
    "open": {"open": True},
    "failed": {"state": "FAILED"},
}


class MessageRow(Result):
    """A message in a list. `why` is the cause of a failure or a wait, or else its last update."""

    id: str
    source: str
    target: str
    type: str
    text: str
    state: str
    detail: str
    activity: str | None
    why: str | None
    created_at: datetime
    file_count: int
    actions: list[Literal["retry", "cancel", "stop"]]


class Rows(Result):
    """`rest` counts those that are left out."""

    rows: list[MessageRow]
    rest: int


class Needs(Result):
    stalled: Rows
    failed: Rows
    under_way: Rows


class RowsRequest(Request):
    show: Literal["all", "commands", "open", "failed"] = "all"
    search: str | None = Field(None, max_length=500)
    to: str | None = None
    before: str | None = None


class FileView(Result):
    name: str
    size: int
    is_here: bool


class FullRow(MessageRow):
    """A message with its whole text."""

    html: str | None
    quoted: str | None
    files: list[FileView]


class OpenedMessage(Result):
    """A follow-up goes to `worker`, in the thread of the 명령 `first`."""

    message: FullRow
    re: str | None
    deadline: datetime | None
    thread: list[FullRow]
    history: list[HistoryEntry]
    worker: str | None
    first: str | None


class DismissRequest(Request):
    id: str | None = Field(None, description="Without one, every failure is dismissed.")


class Done(Result):
    """The message that now carries the work."""

    id: str | None = None


@operation("page.needs", read_only=True, page=True)
def needs(context: Context, request: Nothing) -> Needs:
    rt = context.rt
    expiry.settle(rt)
    stalled, failed = store.stalled(rt), _undismissed(rt)
    newest = store.newest_open(rt, LISTED + len(stalled))
    going = [each.id for each in newest if each.id not in stalled]
    return Needs(
        stalled=_first(rt, stalled, len(stalled)),
        failed=_first(rt, [*failed], len(failed)),
        under_way=_first(rt, going, store.counts(rt)["open_count"] - len(stalled)),
    )


@operation("page.messages", read_only=True, page=True)
def list_messages(context: Context, request: RowsRequest) -> Rows:
    rt = context.rt
    expiry.settle(rt)
    given = request.model_dump(exclude={"show"}) | _FILTERS[request.show]
    wanted = history.HistoryRequest.model_validate(given).wanted(rt)
    found = store.search(rt, wanted, PAGE_SIZE)
    rest = store.count_older(rt, wanted, found[-1]) if len(found) == PAGE_SIZE else 0
    return Rows(rows=[_row(rt, message) for message in found], rest=rest)


@operation("page.message", read_only=True, page=True)
def open_message(context: Context, request: IdRequest) -> OpenedMessage:
    rt = context.rt
    expiry.settle(rt)
    message = store.find(rt, request.id)
    thread = store.thread(rt, message.id)
    results = (store.get(rt, each.result_id) for each in (message, *thread))
    shown, (worker, first) = view(rt, message), threads.follow_up_target(rt, message) or (None,) * 2
    return OpenedMessage(
        message=_full_row(rt, message),
        re=message.re,
        deadline=shown.deadline if message.is_open else None,
        thread=[
            _full_row(rt, each)
            for each in sorted([*thread, *filter(None, results)], key=lambda m: m.created_at)
        ],
        history=shown.history,
        worker=worker and str(worker),
        first=first,
    )


@operation("page.retry", page=True)
def retry(context: Context, request: control.RetryRequest) -> Done:
    """Retry a message. One that cannot go again under its id becomes a new order in its thread."""
    rt = context.rt
    message = store.find(rt, request.id)
    was_typed_here = message.via == OWNER.name and message.status.state is State.FAILED
    if message.status != ANSWERED_FAILED and not was_typed_here:
        return Done(id=control.retry(context, request).message.id)
    worker, first = threads.follow_up_target(rt, message) or (message.target, None)
    files = [(path.name, path.read_bytes()) for path in paths_of(rt, message)]
    again = send.OrderRequest(
        to=str(worker), text=message.text, files=files, quoted=message.quoted, re=first
    )
    sent = send.order(context, again)
    dismiss(context, DismissRequest(id=message.id))
    return Done(id=sent.message.id)


@operation("page.dismiss", page=True)
def dismiss(context: Context, request: DismissRequest) -> Done:
    """Take a failure off the list of what needs the owner. It is back if it fails again."""
    rt = context.rt
    with rt.db.transaction():
        failed, known = store.failed_attempts(rt, rt.now() - FAILURES_LAST), _dismissed(rt)
        kept = {
            each: attempt
            for each, attempt in failed.items()
            if request.id in (None, each) or known.get(each) == attempt
        }
        rt.db.remember(_DISMISSED, kept)
        rt.db.touch("messages")
    return Done()


def _dismissed(rt: Runtime) -> dict[str, int]:
    return dict(rt.db.recall(_DISMISSED, {}))


def _undismissed(rt: Runtime) -> list[str]:
    failed, known = store.failed_attempts(rt, rt.now() - FAILURES_LAST), _dismissed(rt)
    return [each for each, attempt in failed.items() if known.get(each) != attempt]


def _first(rt: Runtime, ids: list[str], total: int) -> Rows:
    rows = [_row(rt, message) for each in ids[:LISTED] if (message := store.get(rt, each))]
    return Rows(rows=rows, rest=max(0, total - len(rows)))


def _row(rt: Runtime, message: Message) -> MessageRow:
    why, start = _why(rt, message), message.text[:400]
    return MessageRow(
        id=message.id,
        source=str(message.source),
        target=str(message.target),
        type=message.type.value,
        text=excerpt(markdown.plain(start) if _is_markdown(message) else start, 200),
        state="FAILED" if message.failed else message.status.state.value,
        detail=message.status.detail,
        activity="stopping" if message.stop_requested else message.activity,
        why=why and "\n".join([excerpt(line, 300) for line in why.split("\n") if line][:3]),
        created_at=moment(message.created_at),
        file_count=len(message.files),
        actions=_actions(message),
    )


def _full_row(rt: Runtime, message: Message) -> FullRow:
    paths = zip(message.files, paths_of(rt, message), strict=True)
    return FullRow(
        **dict(_row(rt, message)) | {"text": message.text},
        html=markdown.render(message.text) if _is_markdown(message) else None,
        quoted=message.quoted,
        files=[FileView(name=f.name, size=f.size, is_here=path.exists()) for f, path in paths],
    )


def _is_markdown(message: Message) -> bool:
    """An agent's answers are Markdown. An order may be a shell command, whose `*` must show."""
    is_an_answer = message.type is MessageType.RESULT or message.is_update
    return is_an_answer and len(message.text) <= _LONGEST_RENDERED


def _why(rt: Runtime, message: Message) -> str | None:
    if message.status == ANSWERED_FAILED:
        result = store.get(rt, message.result_id)
        return result.text if result else "Its agent said that the work failed."
    if message.status == EXPIRED:
        how = "was taken, and not answered" if message.taken_at else "was not taken"
        return f"It {how} before its deadline."
    if message.status.state is State.FAILED:
        return message.error
    if message.is_order and message.is_pending:
        return message.activity_note or why_stuck(rt, message) or _last_update(rt, message)
    return None


def _last_update(rt: Runtime, order: Message) -> str | None:
    return next((m.text for m in reversed(store.thread(rt, order.id)) if m.is_update), None)


def _actions(message: Message) -> list[Literal["retry", "cancel", "stop"]]:
    if message.status == EXPIRED and message.is_in_progress and not message.stop_requested:
        return ["retry", "stop"]
    if message.status.state is State.FAILED and not message.superseded:
        return ["retry", "cancel"] if message.is_open else ["retry"]
    is_a_reply = message.re is not None and not message.is_order
    if message.is_pending and not (message.stop_requested or is_a_reply):
        return ["stop"] if message.taken_at else ["cancel"]
    return []
