"""What relay keeps about a board in its own store, where no edit of the files can reach it.

A folder's `Record` is read and saved only under that board's lock.
"""

import time
from pathlib import Path

from pydantic import BaseModel

from relay.features.board.folder import Board
from relay.features.board.items import Item, ItemState
from relay.runtime import Runtime
from relay.settings.routing import fingerprint

# The key that wakes the daemon's feeder.
CHANGED = "board"
_FOLDERS, _REQUESTS, _RESTORED = "board.folders", "board.requests", "board.restored"


class Poster(BaseModel):
    """Who really posted an item, which message they had in hand, and a digest of their words."""

    origin: str
    handling: str | None = None
    digest: str


class Record(BaseModel):
    """Its maps are by the item's id."""

    posters: dict[str, Poster] = {}
    # The id of an order that an item's file may name already, and that has not been sent.
    sending: str | None = None
    # The items for the next digest, each with what the last one said of it.
    told: dict[str, str] = {}

    def poster_of(self, item: Item) -> Poster | None:
        """An item that has been edited since is no longer its poster's words."""
        poster = self.posters.get(item.id)
        return poster if poster and poster.digest == _digest(item) else None


def load(rt: Runtime, board: Board) -> Record:
    return Record.model_validate(rt.db.recall(_key(rt, board), {}))


def save(rt: Runtime, board: Board, record: Record) -> None:
    if record != load(rt, board):
        rt.db.remember(_key(rt, board), record.model_dump(exclude_defaults=True) or None)


def note_post(rt: Runtime, board: Board, item: Item, origin: str, handling: str | None) -> None:
    record = load(rt, board)
    live = {path.stem for at in (ItemState.OPEN, ItemState.CLAIMED) for path in board.files(at)}
    record.posters = {key: poster for key, poster in record.posters.items() if key in live}
    record.posters[item.id] = Poster(origin=origin, handling=handling, digest=_digest(item))
    with rt.db.transaction():
        save(rt, board, record)
        rt.db.touch(CHANGED)


def folders(rt: Runtime) -> list[Path]:
    """Return the boards that hold an item which was posted here for a named agent."""
    return [Path(each) for each in rt.db.recall(_FOLDERS, [])]


def watch(rt: Runtime, root: Path, *, undo: bool = False) -> None:
    with rt.db.transaction():
        others = [str(each) for each in folders(rt) if each != root]
        rt.db.remember(_FOLDERS, others if undo else [*others, str(root)])
        rt.db.touch(CHANGED)


def requests(rt: Runtime) -> dict[str, dict[str, str]]:
    """Return what the owner has queued and the board does not hold yet, oldest first."""
    return dict(rt.db.recall(_REQUESTS, {}))


def set_request(rt: Runtime, request_id: str, request: dict[str, str] | None) -> None:
    with rt.db.transaction():
        changed = requests(rt) | {request_id: request}
        rt.db.remember(_REQUESTS, {key: each for key, each in changed.items() if each} or None)
        rt.db.touch(CHANGED)


def note_restore(rt: Runtime) -> None:
    rt.db.remember(_RESTORED, time.time())


def restored_at(rt: Runtime) -> float | None:
    """Return when a backup was last restored, by the machine's clock, as the files are dated."""
    at: float | None = rt.db.recall(_RESTORED)
    return at


def _key(rt: Runtime, board: Board) -> str:
    return f"board.record.{rt.paths.abbreviate(board.root)}"


def _digest(item: Item) -> str:
    chosen = [item[key] for key in ("title", "role", "to", "depends", "ref")]
    return fingerprint(chosen, item.document.body)
