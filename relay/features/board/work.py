"""An item's life: posted, claimed, and then finished or released."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from relay.errors import RelayError
from relay.features.board import rounds, rules, runs
from relay.features.board.document import Document, write_time
from relay.features.board.folder import Board, Damaged
from relay.features.board.items import ANYONE, Item, ItemState, WorkerReport
from relay.protocol.text import is_blank
from relay.store.files import write_atomically

_UNCLAIMED = dict.fromkeys(("claimed_by", "claimed", "outcome", "finished"), "")
_POSTED_KEYS = (
    *("id", "kind", "title", "run", "role", "agent", "thread", "round"),
    *("depends", "from", "to", "ref", "created", "expires", "author", "request"),
)


class Unavailable(RelayError):
    """The item cannot be claimed now."""


def post(
    board: Board, given: Mapping[str, str], ask: str, depends: Sequence[str], days: int
) -> Item:
    """Put an item on the board. `given` holds the front matter that its author chooses."""
    fields = _checked(given)
    ask = rules.checked_text(ask, "the Ask", rules.MAX_ASK)
    run = runs.require(board, fields["run"]) if "run" in fields else None
    depends = [board.require(item_id).id for item_id in dict.fromkeys(depends)]
    _check_room(board)
    number = _next_round(board, fields["thread"], fields.get("role")) if "thread" in fields else 1

    item_id = board.new_id()
    fields = {
        "id": item_id,
        "thread": item_id,
        "round": str(number),
        "depends": ",".join(depends),
        "created": write_time(board.now),
        "expires": (board.now + timedelta(days=days)).date().isoformat(),
    } | fields
    ordered = {key: fields[key] for key in _POSTED_KEYS if fields.get(key)}
    document = Document(ordered, f"## Ask\n\n{ask}")
    item = Item(board.root / ItemState.OPEN / f"{item_id}.md", ItemState.OPEN, document)
    if run is not None and not run.active:
        runs.set_status(board, run, "active", f"{item['from']} | reopened")
    board.save(item, item.event("open", f"{item['from']} → {item['to']} | {item['title']}"))
    return item


def claim(board: Board, item_id: str, by: str, **more: str) -> Item:
    """Take an open item whose dependencies have succeeded. Its holder may ask again."""
    rules.plain_name(by, "a worker's name")
    item = board.find(item_id)
    if item is not None and item.state is ItemState.CLAIMED and item["claimed_by"] == by:
        return item
    if item is None or item.state is not ItemState.OPEN:
        why = "does not exist" if item is None else f"is {item.standing}"
        raise Unavailable(f"{item_id} is not open: it {why}. `relay board` lists the open items.")
    if blockers := board.blockers(item):
        states = "; ".join(blockers.values())
        raise Unavailable(
            f"{item_id} is blocked by {','.join(blockers)} ({states}). "
            "It can be claimed once every dependency has succeeded."
        )
    document = item.document.with_fields(**_UNCLAIMED)
    document = document.with_fields(claimed_by=by, claimed=write_time(board.now), **more)
    return _move(board, item, ItemState.CLAIMED, document, item.event("claimed", by))


def pass_on(board: Board, item: Item, by: str, **more: str) -> Item:
    """Give a claimed item to another worker, with no moment in which it is open."""
    document = item.document.with_fields(claimed_by=by, **more)
    return _move(board, item, ItemState.CLAIMED, document, item.event("claimed", by))


def claim_next(board: Board, by: str, role: str | None, agent: str | None) -> Item | None:
    """Claim the oldest ready item that is meant for this worker, if there is one."""
    item = next_ready(board, by, role, agent)
    return item and claim(board, item.id, by)


def next_ready(board: Board, by: str, role: str | None, agent: str | None) -> Item | None:
    rules.plain_name(by, "a worker's name")
    suitable = [
        item
        for item in board.items(ItemState.OPEN)
        if item.worker in (ANYONE, by)
        and (not role or item["role"] in ("", role))
        and (not agent or item["agent"] in ("", agent))
    ]
    for item in sorted(suitable, key=lambda item: item.age_order):
        try:
            if len(board.copies(item.id)) == 1 and not board.blockers(item):
                return item
        except Damaged as damage:
            board.report(damage)
    return None


def finish(board: Board, item_id: str, by: str, outcome: str, report: str | WorkerReport) -> Item:
    """Hand in the report on an item that `by` holds."""
    rules.plain_name(by, "a worker's name")
    item = _claimed(board, item_id)
    if item["claimed_by"] != by:
        raise RelayError(f"{item_id} is {item.standing}, not {by}. Only its holder can finish it.")
    if isinstance(report, str):
        report = WorkerReport.parse(report)
    if report.overflows:
        write_atomically(board.root / "artifacts" / item.path.name, f"{report.result}\n".encode())
    document = replace(
        item.document.with_fields(outcome=outcome, finished=write_time(board.now)),
        body=f"{item.document.body.rstrip()}\n\n{report.sections(item.id)}",
    )
    event = item.event(outcome, f"{by} → {item['from']}")
    return _move(board, item, ItemState.DONE, document, event)


def release(board: Board, item_id: str) -> Item:
    """Take a claimed item from its holder, and open it again."""
    item = _claimed(board, item_id)
    event = item.event("released", item["claimed_by"] or "?")
    return _move(board, item, ItemState.OPEN, item.document.with_fields(**_UNCLAIMED), event)


def _checked(given: Mapping[str, str]) -> dict[str, str]:
    fields = {
        key: rules.checked_line(value, f"the {key}")
        for key, value in given.items()
        if key == "title" or not is_blank(value)
    }
    # The `to` of an item with an author is an address, which has been checked as one.
    for key in fields.keys() & ({"from"} if "author" in fields else {"from", "to"}):
        rules.plain_name(fields[key], f"the name after '{key}'")
    return fields


def _check_room(board: Board) -> None:
    unfinished = len(board.files(ItemState.OPEN)) + len(board.files(ItemState.CLAIMED))
    if unfinished >= rules.MAX_UNFINISHED:
        raise RelayError(
            f"the board has {unfinished} open and claimed items (max {rules.MAX_UNFINISHED}). "
            "Finish some before posting more."
        )


def _next_round(board: Board, thread: str, role: str | None) -> int:
    number = rounds.count(board, thread, role or "") + 1
    if number > rules.MAX_ROUNDS:
        raise RelayError(
            f"round {number} of thread {thread}{f' for {role}' if role else ''} is over the limit "
            f"({rules.MAX_ROUNDS}). Split the work differently, or ask a person."
        )
    return number


def _claimed(board: Board, item_id: str) -> Item:
    item = board.require(item_id)
    if item.state is not ItemState.CLAIMED:
        raise RelayError(
            f"{item_id} is not claimed: it is {item.standing}. See `relay board show {item_id}`."
        )
    return item


def _move(board: Board, item: Item, state: ItemState, document: Document, event: str) -> Item:
    moved = Item(board.root / state / item.path.name, state, document.with_fields(id=item.id))
    if not board.save(moved, event, source=item.path):
        raise Unavailable(
            f"{item.id} is not {item.state} any more: another tool has just moved it. "
            f"See `relay board show {item.id}`."
        )
    return moved
