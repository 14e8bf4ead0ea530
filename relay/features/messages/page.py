"""Messages on the page: which ones it lists, and how each is shown."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import Field

from relay.errors import RelayError
from relay.faces.web import markdown
from relay.features.messages import store
from relay.features.messages.attachments import paths_of
from relay.features.messages.model import Message, MessageId
from relay.features.messages.operations import history
from relay.features.messages.orders import expiry, obstacles, steering
from relay.operations.models import Request, Result
from relay.protocol.addresses import Address, parse_address
from relay.protocol.devices import fold
from relay.protocol.header import MessageType
from relay.protocol.states import ANSWERED_FAILED, EXPIRED, State
from relay.protocol.text import excerpt
from relay.protocol.times import DAY, moment
from relay.runtime import Runtime

PAGE_SIZE = 50
FAILURES_LAST = 7 * DAY
_LONGEST_THREAD = 200
_FILTERS: dict[str, dict[str, object]] = {
    "all": {},
    "commands": {"type": "명령"},
    "open": {"open": True},
    "failed": {"state": "FAILED"},
}


class MessageRow(Result):
    """A message in a list. `why` is the cause of a failure or a wait, or else its last update."""

    id: MessageId
    attempt: int
    source: str
    target: str
    # The agent that has it, which the target need not name.
    worker: str
    type: str
    text: str
    state: str
    detail: str
    is_unfinished: bool
    by_owner: bool
    activity: str | None = None
    resumes_at: datetime | None = None
    why: str | None = None
    # `dismissed`, or the id of the order that retries it.
    dealt_with: str | None = None
    created_at: datetime
    file_count: int = 0
    actions: list[steering.Action] = []
    # The other device that has told of it, and what that one has been asked to do since.
    on: str | None = None
    asked: steering.Action | None = None
    # The agents that it could be handed to.
    heirs: list[str] = []


class FileView(Result):
    """`on` is the other device that has it."""

    name: str
    size: int
    is_kept: bool
    on: str | None = None


class RowsRequest(Request):
    show: Literal["all", "commands", "open", "failed"] = "all"
    search: str | None = Field(None, max_length=500)
    to: str | None = None
    before: str | None = None


def listed(rt: Runtime, request: RowsRequest) -> tuple[list[Message], int]:
    """Return a page of messages, and count the older ones."""
    expiry.settle(rt)
    given = request.model_dump(exclude={"show", "search"}) | _FILTERS[request.show]
    wanted = history.HistoryRequest.model_validate(given).wanted(rt)
    if words := (request.search or "").strip():
        wanted = replace(wanted, text=words, party=_party(rt, words))
    found = store.search(rt, wanted, PAGE_SIZE)
    return found, store.count_older(rt, wanted, found[-1]) if len(found) == PAGE_SIZE else 0


def unfinished(rt: Runtime) -> tuple[list[Message], int]:
    """Return the newest open orders and all that have an activity, and count the others."""
    found = {each.id: each for each in (*store.newest_open(rt, PAGE_SIZE), *store.active(rt))}
    rest = store.counts(rt)["open_count"] - sum(each.is_open for each in found.values())
    return [each for each in found.values() if is_first_hand(rt, each)], max(0, rest)


def failures(rt: Runtime) -> list[str]:
    """Return the ids of the orders that have lately failed and not been dealt with."""
    return store.failed_ids(rt, rt.now() - FAILURES_LAST)


def is_first_hand(rt: Runtime, message: Message) -> bool:
    """This device hears no more of another's order that it handed over, or of a second copy."""
    if message.superseded and message.departed:
        return False
    is_ours = message.is_from_here or message.is_here(rt.settings.here)
    return is_ours or not message.earlier_runs


def conversation(rt: Runtime, first: Message) -> list[Message]:
    """Return a message, and then all that has come of it, in order."""
    found, orders = {first.id: first}, [first]
    while orders and len(found) < _LONGEST_THREAD:
        order = orders.pop()
        later = [*store.thread(rt, order.id)[-_LONGEST_THREAD:], store.get(rt, order.result_id)]
        fresh = {each.id: each for each in later if each and each.id not in found}
        found |= fresh
        orders += [each for each in fresh.values() if each.is_order]
    return [first, *sorted([*found.values()][1:], key=lambda each: each.created_at)]


def row(rt: Runtime, message: Message, cause: str | None) -> MessageRow:
    """`cause` is what an unfinished order is waiting for."""
    why, start = cause or _why(rt, message), message.text[:400]
    return MessageRow(
        id=message.id,
        attempt=message.attempt,
        source=str(message.source),
        target=str(message.target),
        worker=str(message.target),
        type=message.type.value,
        text=excerpt(markdown.plain(start) if is_markdown(message) else start, 200),
        state="FAILED" if message.failed else message.status.state.value,
        detail=message.status.detail,
        is_unfinished=message.is_order and (message.is_unfinished or message.is_open),
        by_owner=message.by_owner,
        activity="stopping" if message.stop_requested else message.activity,
        resumes_at=moment(message.resumes_at) if message.resumes_at else None,
        why=why and "\n".join([excerpt(line, 400) for line in why.split("\n") if line][:3]),
        dealt_with=message.dealt_with,
        created_at=moment(message.created_at),
        file_count=len(message.files),
        actions=steering.actions(rt, message),
    )


def files(rt: Runtime, message: Message) -> list[FileView]:
    paths = zip(message.files, paths_of(rt, message), strict=True)
    return [FileView(name=f.name, size=f.size, is_kept=path.exists()) for f, path in paths]


def is_markdown(message: Message) -> bool:
    """An agent's answers are Markdown. An order may be a shell command, whose `*` must show."""
    return message.type is MessageType.RESULT or message.is_update


def _party(rt: Runtime, words: str) -> tuple[str | None, str | None] | None:
    """Read a search as an address, or as the name of a known agent, if it is one."""
    with suppress(RelayError):
        return parse_address(words, rt.settings.table)
    known = (Address(device.name, fold(words)) for device in rt.settings.table)
    return (None, fold(words)) if not all(obstacles.unknown(rt, each) for each in known) else None


def _why(rt: Runtime, message: Message) -> str | None:
    if message.status == ANSWERED_FAILED:
        result = store.get(rt, message.result_id)
        return result.text if result else rt.tr("Its agent said that the work failed.")
    if message.status == EXPIRED and not message.activity:
        if message.taken_at:
            return rt.tr("It was taken, and not answered before its deadline.")
        return rt.tr("It was not taken before its deadline.")
    if message.status.state is State.FAILED and not message.activity:
        return message.error
    thread = store.thread(rt, message.id) if message.is_in_progress else []
    return next((each.text for each in reversed(thread) if each.is_update), None)
