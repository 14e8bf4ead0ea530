"""The board's folder: its layout, its lock, and reading what is in it."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from relay.errors import RelayError, StoreError
from relay.features.board import logbook
from relay.features.board.document import Document, Malformed
from relay.features.board.items import Item, ItemState
from relay.features.board.journal import Journal
from relay.features.board.rules import is_plain, one_line, plain_name, unix_lines
from relay.protocol.encoding import decode_saved
from relay.store.files import make_private_folder
from relay.store.locks import FileLock

LOCK_SECONDS = 60
LARGEST_FILE = 4 << 20
_FOLDERS = (*ItemState, "runs", "workers", "artifacts")
_PRIVATE = ".relay"


class Damaged(RelayError):
    """A file of the board cannot be used as it is."""

    def __init__(self, file: str, cause: str) -> None:
        # A file's name may hold line breaks, and bytes that are not UTF-8.
        self.file, self.cause = one_line(file.encode(errors="replace").decode()), cause
        super().__init__(f"{self.file} is damaged: {cause}.")


class Board:
    """The board during one command. Get it from `opened`."""

    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self.root = root
        self.private = root / _PRIVATE
        self.journal = Journal(root, self.private)
        # The machine's own clock: Telegram's would need the database.
        self.now = datetime.now(UTC)
        self.problems: dict[str, str] = {}
        self._warn = warn

    def report(self, damage: Damaged) -> None:
        """Warn once of a file that is skipped."""
        if damage.file not in self.problems:
            self.problems[damage.file] = damage.cause
            self._warn(str(damage))

    def damaged(self, path: Path, cause: str) -> Damaged:
        return Damaged(str(path.relative_to(self.root)), cause)

    def text(self, path: Path) -> str:
        """Read a file, however it was saved. Raises FileNotFoundError or Damaged."""
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE:
                raise self.damaged(path, "it is not a text file of at most 4 MiB. Move it away")
            data = path.read_bytes()
        except FileNotFoundError:
            raise
        except OSError as error:
            raise self.damaged(path, f"{error.strerror}. Check its permissions") from None
        try:
            return unix_lines(decode_saved(data, "it"))
        except RelayError as error:
            raise self.damaged(path, str(error).rstrip(".")) from None

    def document(self, path: Path) -> Document:
        """Read a file with front matter. Raises FileNotFoundError or Damaged."""
        try:
            return Document.parse(self.text(path))
        except Malformed as error:
            raise self.damaged(path, f"{error}. Mend it, or move it away") from None

    def places(self) -> list[tuple[ItemState, Path]]:
        """Return every folder that may hold items, in the order in which an item passes them."""
        archive = self.root / ItemState.ARCHIVED
        months = [archive / name for name in names_in(archive) if (archive / name).is_dir()]
        live = [(each, self.root / each) for each in ItemState if each is not ItemState.ARCHIVED]
        return live + [(ItemState.ARCHIVED, month) for month in months]

    def files(self, state: ItemState) -> list[Path]:
        """Return the files of `open`, `claimed` or `done`, by id."""
        folder = self.root / state
        return [folder / name for name in names_in(folder) if name.endswith(".md")]

    def items(self, state: ItemState) -> list[Item]:
        """Return the items of `open`, `claimed` or `done` that can be read, and name the rest."""
        found = []
        for path in self.files(state):
            try:
                if not is_plain(path.stem):
                    raise self.damaged(path, "its name is not an id. Rename it, or move it away")
                found.append(item := Item(path, state, self.document(path)))
                if item.flaw:
                    self.report(self.damaged(path, item.flaw))
            except Damaged as damage:
                self.report(damage)
            except FileNotFoundError:
                continue  # memorybox has just moved it.
        return found

    def has_addressed_items(self) -> bool:
        """Whether an unfinished item is for a named agent. This is quicker than parsing them."""
        for path in self.files(ItemState.OPEN) + self.files(ItemState.CLAIMED):
            with suppress(OSError):
                if path.is_file() and b"\nauthor: " in path.read_bytes():
                    return True
        return False

    def copies(self, item_id: str) -> list[tuple[ItemState, Path]]:
        """Return where an id is: one place at most, unless a file has been copied."""
        name = f"{plain_name(item_id, 'an id')}.md"
        return [(state, at / name) for state, at in self.places() if os.path.lexists(at / name)]

    def find(self, item_id: str) -> Item | None:
        """Return an item, archived or not. Of two copies, the one further along counts."""
        for state, path in reversed(self.copies(item_id)):
            try:
                return Item(path, state, self.document(path))
            except FileNotFoundError:
                continue
        return None

    def find_plain(self, item_id: str) -> Item | None:
        """Like `find`, for an id from a file, which may be anything."""
        return self.find(item_id) if is_plain(item_id) else None

    def require(self, item_id: str) -> Item:
        if (item := self.find(item_id)) is None:
            raise RelayError(f"item {item_id} does not exist. `relay board` lists the items.")
        return item

    def blockers(self, item: Item) -> dict[str, str]:
        """Return the dependencies that have not succeeded, each with how it stands."""
        waiting = {}
        for item_id in item.depends:
            try:
                other = self.find_plain(item_id)
            except Damaged as damage:
                self.report(damage)
                waiting[item_id] = "damaged"
                continue
            if other is None or not (other.finished and other["outcome"] == "succeeded"):
                waiting[item_id] = other.standing if other else "missing"
        return waiting

    def new_id(self) -> str:
        """Return an id that no item and no run has."""
        while True:
            candidate = f"{self.now:%Y%m%d-%H%M}-{os.urandom(2).hex()}"
            if not self.copies(candidate) and not (self.root / "runs" / candidate).exists():
                return candidate

    def log_of(self, run_id: str) -> Path | None:
        """Return where a run's log is, if there is such a run."""
        folder = self.root / "runs" / run_id
        return folder / "log.md" if is_plain(run_id) and folder.is_dir() else None

    def save(self, item: Item, event: str, *, source: Path | None = None) -> bool:
        """Write an item and log the event. False: memorybox has taken `source` first."""
        if source != item.path and os.path.lexists(item.path):
            raise self.damaged(item.path, "it is a second copy of an item. Remove the stale one")
        line, log = logbook.stamp(event, self.now), self.log_of(item["run"])
        return self.journal.commit(item.path, item.document.render(), log, line, source=source)


def names_in(folder: Path) -> list[str]:
    """Return a folder's sorted names, less the hidden ones that editors and macOS leave."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return []


def first_link(root: Path) -> Path | None:
    """Return a symbolic link among a board's own files and folders, if there is one."""
    for folder in (root / name for name in (*_FOLDERS, _PRIVATE)):
        for path in chain([folder], folder.rglob("*")):
            if path.is_symlink():
                return path
    return None


@contextmanager
def opened(root: Path, warn: Callable[[str], None], *, writing: bool) -> Iterator[Board]:
    """Lock the board against other relay commands, and repair what the last one left."""
    lock = FileLock(root / _PRIVATE / "lock")
    try:
        if writing:
            make_private_folder(root)
            for name in _FOLDERS:
                make_private_folder(root / name)
        elif not os.access(lock.path.parent, os.W_OK):
            # relay has never written to this board, or cannot, so there is no lock to take.
            yield Board(root, warn)
            return
        if not lock.acquire(LOCK_SECONDS):
            raise StoreError(
                f"another relay command has held the board at {root} for {LOCK_SECONDS} s. "
                "Resume or end it, then try again."
            )
        board = Board(root, warn)
        board.journal.repair()
        yield board
    except OSError as error:
        raise StoreError(
            f"cannot use the board at {error.filename or root}: {error.strerror or error}. "
            "Check the path, its permissions and the disk's free space."
        ) from None
    finally:
        lock.release()
