"""Runs: an objective, the log of its items, and notes."""

from dataclasses import dataclass
from pathlib import Path

from relay.errors import RelayError
from relay.features.board import logbook, rules
from relay.features.board.document import Document, write_time
from relay.features.board.folder import Board, Damaged, names_in
from relay.features.board.items import LEAD
from relay.store.files import make_private_folder


@dataclass(frozen=True)
class BoardRun:
    """A run as it was read. Its id is its folder's name."""

    path: Path
    document: Document

    @property
    def id(self) -> str:
        return self.path.parent.name

    @property
    def log(self) -> Path:
        return self.path.with_name("log.md")

    @property
    def objective(self) -> str:
        return self.document.fields.get("objective", "")

    @property
    def active(self) -> bool:
        return self.document.fields.get("status") != "complete"


def create(board: Board, objective: str) -> BoardRun:
    objective = rules.checked_line(objective, "the objective")
    run_id = board.new_id()
    document = Document({"id": run_id, "objective": objective}, "## Plan\n\n## Decisions")
    run = BoardRun(_path(board, run_id), document)
    make_private_folder(run.path.parent)
    return set_status(board, run, "active", f"{LEAD} | {objective}", created=write_time(board.now))


def set_status(board: Board, run: BoardRun, status: str, detail: str, **fields: str) -> BoardRun:
    """Change a run's status, and log it."""
    document = run.document.with_fields(status=status, **fields)
    line = logbook.stamp(f"run | state {status} | {detail}", board.now)
    board.journal.commit(run.path, document.render(), run.log, line)
    return BoardRun(run.path, document)


def require(board: Board, run_id: str) -> BoardRun:
    path = _path(board, rules.plain_name(run_id, "a run's id"))
    if not path.exists():
        raise RelayError(f"run {run_id} does not exist. Start one with `relay board run-create`.")
    return BoardRun(path, board.document(path))


def every(board: Board) -> list[BoardRun]:
    """Return the runs that can be read, by id, and name the rest."""
    found = []
    for name in names_in(board.root / "runs"):
        try:
            if rules.is_plain(name) and (path := _path(board, name)).exists():
                found.append(BoardRun(path, board.document(path)))
        except Damaged as damage:
            board.report(damage)
    return found


def note(board: Board, run_id: str, by: str, kind: str, text: str) -> str:
    """Add a note to a run's log, and return its line."""
    rules.plain_name(by, "a worker's name")
    text = rules.checked_line(text, "the note", rules.MAX_NOTE)
    line = logbook.stamp(f"note {kind} | {by} | {text}", board.now)
    logbook.append(require(board, run_id).log, line)
    return line


def _path(board: Board, run_id: str) -> Path:
    return board.root / "runs" / run_id / "RUN.md"
