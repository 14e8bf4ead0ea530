"""The sweep: gather what was learned, archive what is done, and close the runs that have ended."""

import os
import re

from pydantic import BaseModel

from relay.features.board import logbook, runs
from relay.features.board.folder import Board
from relay.features.board.items import LEAD, OUTCOMES, Item, ItemState
from relay.store.files import make_private_folder, sync_folder, write_atomically

_KNOWLEDGE = re.compile(r"- \S+ \| note knowledge \| (.*?) \| (.*)")
_FINISH = re.compile(r"- \S+ \| \S+ \S+ \| round \S+ \| state (succeeded|failed) \|")


class Lesson(BaseModel):
    """A Learned line of an item."""

    item: str
    text: str


class Knowledge(BaseModel):
    """A knowledge note of a run."""

    run: str
    by: str
    text: str


class Harvest(BaseModel):
    """What a sweep found, and the ids of what it archived and closed, or would have."""

    learned: list[Lesson] = []
    knowledge: list[Knowledge] = []
    archived: list[str] = []
    closed: list[str] = []


def sweep(board: Board, *, dry_run: bool) -> Harvest:
    """Sweep the board. If this is cut short, the next sweep does the rest."""
    month = board.root / ItemState.ARCHIVED / f"{board.now:%Y-%m}"
    done = [item for item in board.items(ItemState.DONE) if item["outcome"] in OUTCOMES]
    for item in [item for item in done if (month / item.path.name).exists()]:
        board.report(board.damaged(item.path, "it is in the archive too. Remove the stale copy"))
        done.remove(item)
    harvest = Harvest(
        learned=[Lesson(item=item.id, text=line) for item in done for line in item.learned],
        archived=[item.id for item in done],
    )
    unfinished = board.items(ItemState.OPEN) + board.items(ItemState.CLAIMED)
    for run in runs.every(board):
        lines = logbook.read(run.log)
        notes = filter(None, map(_KNOWLEDGE.fullmatch, lines[_swept_lines(run) :]))
        harvest.knowledge += [Knowledge(run=run.id, by=note[1], text=note[2]) for note in notes]
        closing = run.active and _has_ended(board, run, lines, unfinished, done)
        if closing:
            harvest.closed.append(run.id)
        if not dry_run:
            _mark_swept(board, run, len(lines), closing=closing)
    if done and not dry_run:
        make_private_folder(month)
        for item in done:
            os.rename(item.path, month / item.path.name)
        for folder in (month, month.parent, board.root / ItemState.DONE):
            sync_folder(folder)
    return harvest


def _swept_lines(run: runs.BoardRun) -> int:
    count = run.document.fields.get("swept_lines", "")
    return int(count) if re.fullmatch(r"[0-9]{1,12}", count) else 0


def _has_ended(
    board: Board, run: runs.BoardRun, lines: list[str], unfinished: list[Item], done: list[Item]
) -> bool:
    if any(item["run"] == run.id for item in unfinished):
        return False
    # An unreadable item may belong to this run, in which case the run's log names it.
    files = board.files(ItemState.OPEN) + board.files(ItemState.CLAIMED)
    unreadable = {path.stem for path in files} - {item.id for item in unfinished}
    if any(f" {item_id} | round " in line for item_id in unreadable for line in lines):
        return False
    return any(item["run"] == run.id for item in done) or any(map(_FINISH.match, lines))


def _mark_swept(board: Board, run: runs.BoardRun, count: int, *, closing: bool) -> None:
    if closing:
        runs.set_status(board, run, "complete", LEAD, swept_lines=str(count))
    elif count != _swept_lines(run):
        document = run.document.with_fields(swept_lines=str(count))
        write_atomically(run.path, document.render().encode())
