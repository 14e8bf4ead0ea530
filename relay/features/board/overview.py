"""The board at a glance, as data and as the text of `BOARD.md`."""

from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

from relay.features.board import runs
from relay.features.board.document import read_time
from relay.features.board.folder import Board
from relay.features.board.items import Item, ItemState
from relay.features.board.rules import STALLED_AFTER

MAX_LINES = 40
MAX_DONE_LISTED = 200


class RunSummary(BaseModel):
    id: str
    objective: str


class ItemSummary(BaseModel):
    """An item. `held_hours` and `stalled` are about its claim."""

    id: str
    state: Literal["open", "claimed", "done"]
    title: str
    kind: str
    to: str
    round: int
    run: str | None = None
    role: str | None = None
    agent: str | None = None
    blocked_by: list[str] = []
    claimed_by: str | None = None
    held_hours: int | None = None
    stalled: bool = False
    outcome: str | None = None


class Problem(BaseModel):
    """A damaged file, by its path in the board's folder."""

    file: str
    cause: str


class Counts(BaseModel):
    """How many items there are. The stalled ones are among the claimed."""

    open: int
    claimed: int
    stalled: int
    done: int


class Overview(BaseModel):
    """`items` has every open and claimed item, and the newest 200 of those that are done."""

    text: str
    counts: Counts
    runs: list[RunSummary]
    items: list[ItemSummary]
    problems: list[Problem]


def survey(board: Board) -> Overview:
    """Read the whole board, less the archive."""
    active = [RunSummary(id=r.id, objective=r.objective) for r in runs.every(board) if r.active]
    waiting, claimed, done = (
        [_summarise(board, item) for item in board.items(state) if _is_current(board, item)]
        for state in (ItemState.OPEN, ItemState.CLAIMED, ItemState.DONE)
    )
    stalled = sum(item.stalled for item in claimed)
    counts = Counts(open=len(waiting), claimed=len(claimed), stalled=stalled, done=len(done))
    problems = [Problem(file=file, cause=cause) for file, cause in board.problems.items()]
    return Overview(
        text=_render(counts, active, waiting + claimed + done, problems),
        counts=counts,
        runs=active,
        items=waiting + claimed + done[-MAX_DONE_LISTED:],
        problems=problems,
    )


def _is_current(board: Board, item: Item) -> bool:
    """Whether this is the item itself, and not a copy that was left behind."""
    copies = [] if item.finished else board.copies(item.id)
    if copies and (furthest := copies[-1][1]) != item.path and item.path.exists():
        where = furthest.parent.relative_to(board.root)
        board.report(board.damaged(item.path, f"it is in {where}/ too. Remove the stale copy"))
        return False
    return True


def _summarise(board: Board, item: Item) -> ItemSummary:
    summary = ItemSummary.model_validate(
        {key: item[key] for key in ("title", "kind", "to")}
        | {key: item[key] or None for key in ("run", "role", "agent")}
        | {"id": item.id, "state": item.state.value, "round": item.round}
    )
    if item.state is ItemState.OPEN:
        summary.blocked_by = list(board.blockers(item))
        return summary
    summary.claimed_by = item["claimed_by"] or None
    if item.finished:
        summary.outcome = item["outcome"] or None
    elif since := read_time(item["claimed"]):
        summary.held_hours = max(0, (board.now - since) // timedelta(hours=1))
        summary.stalled = board.now - since >= STALLED_AFTER
    return summary


def _render(
    counts: Counts, active: list[RunSummary], items: list[ItemSummary], problems: list[Problem]
) -> str:
    stalled = f" (멈춤 {counts.stalled})" if counts.stalled else ""
    totals = f"open {counts.open} · claimed {counts.claimed}{stalled} · done {counts.done}"
    lines = [
        f"# 메모리박스 — {totals}",
        "",
        *(f"## run {run.id}: {run.objective}" for run in active),
        *map(_line, items),
        *(f"- [damaged] {problem.file}" for problem in problems),
    ]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES - 1 :] = [f"- …{len(lines) - MAX_LINES + 1}개 더"]
    return "\n".join(lines).rstrip()


def _line(item: ItemSummary) -> str:
    if item.state == "done":
        return f"- [done·{item.outcome or '?'}] {item.id}: {item.title}"
    parts = (item.role, item.agent, f"r{item.round}" if item.round > 1 else None)
    tag = f" ({'·'.join(filter(None, parts))})" if any(parts) else ""
    if item.state == "open":
        mark = f"blocked: {','.join(item.blocked_by)}" if item.blocked_by else "open"
        return f"- [{mark}] {item.id} → {item.to}{tag}: {item.title}"
    mark = "claimed·멈춤" if item.stalled else "claimed"
    hours = item.held_hours
    age = "?" if hours is None else f"{hours // 24}일" if hours >= 24 else f"{hours}시간"
    return f"- [{mark}] {item.id} {item.claimed_by or '?'}{tag}: {item.title} ({age})"
