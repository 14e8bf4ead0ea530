"""Where inboxes are, and moving files between their folders without ever overwriting one."""

import errno
import itertools
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from relay.errors import RelayError, did_you_mean
from relay.features.agents.api import AgentSections
from relay.features.inbox.letters import (
    LARGEST,
    Invalid,
    Letter,
    parse_json,
    plain_name,
    same_agent,
)
from relay.features.inbox.settings import inbox_settings
from relay.protocol.text import composed
from relay.settings.model import Settings
from relay.store.files import disk_error, make_private_folder, write_atomically
from relay.store.locks import FileLock
from relay.system.programs import Stopped

Folder = Literal["incoming", "failed", "processed"]
FOLDERS: tuple[Folder, ...] = get_args(Folder)
BUILT_IN_AGENTS = ("main", "stock", "budget", "cody")
# What follows NAME in the name of the note beside NAME.json.
NOTES = {"failed": ".error.txt", "processed": "_report.md"}
_LONGEST_STEM = 200  # bytes, which leaves room for a counter and a note's ending


def root_of(settings: Settings) -> Path:
    """Return the folder that holds one folder for each agent."""
    return inbox_settings(settings).root or settings.paths.state / "agents"


def is_watched(settings: Settings) -> bool:
    """Whether the daemon may move files. Other programs may be at work under the user's root."""
    given = inbox_settings(settings)
    return given.root is None if given.watch is None else given.watch


def device_of(agent: str, settings: Settings) -> str | None:
    """Return the other device where an agent lives, or None if it lives here."""
    for name, given in AgentSections.of(settings).agents.items():
        if same_agent(name, agent):
            device = settings.device_named(given.device, "agents", name)
            return None if device == settings.require_device() else device
    return None


def known_spelling(agent: str, settings: Settings) -> str:
    """Return an agent's name in the letter case of its folder, or else of the settings."""
    folders = sorted(composed(path.name) for path in root_of(settings).glob("*/"))
    known = (*folders, *map(composed, AgentSections.of(settings).agents), *BUILT_IN_AGENTS)
    # On Linux, an earlier version may have made a folder for each spelling.
    return agent if agent in folders else next((n for n in known if same_agent(n, agent)), agent)


def agents_with_inboxes(settings: Settings) -> list[str]:
    """Return the agents that have an inbox folder on this device."""
    found = []
    for inbox in sorted(root_of(settings).glob("*/inbox/")):
        with suppress(RelayError):  # Some other folder under the user's root.
            found.append(plain_name(inbox.parent.name))
    return found


@contextmanager
def holding(settings: Settings, name: str, stop: threading.Event | None = None) -> Iterator[None]:
    """Take turns with other threads and processes. The wait ends with Stopped if `stop` is set."""
    lock = FileLock(settings.paths.locks / name)
    while not lock.acquire(timeout=0.2):
        if stop is not None and stop.is_set():
            raise Stopped("relay is stopping.")
    try:
        yield
    finally:
        lock.release()


def printable(path: str | Path) -> str:
    """Return a path as text that JSON can hold, whatever its bytes."""
    return os.fsencode(path).decode(errors="replace")


@dataclass(frozen=True)
class File:
    """A file in an inbox, as it was when the folder was listed."""

    path: Path
    changed: float
    signature: tuple[int, int, int]

    @classmethod
    def at(cls, path: Path) -> "File":
        found = path.lstat()
        return cls(path, found.st_mtime, (found.st_ino, found.st_size, found.st_mtime_ns))

    @property
    def name(self) -> str:
        return printable(self.path.name)

    @property
    def stem(self) -> str:
        return self.path.stem if self.path.suffix.lower() == ".json" else self.path.name

    @property
    def note(self) -> Path:
        """Where its reason or its report is, if it is in failed/ or processed/."""
        return self.path.with_name(self.stem + NOTES[self.path.parent.name])

    def is_unchanged(self) -> bool:
        try:
            return File.at(self.path) == self
        except FileNotFoundError:
            return False

    def read(self) -> Letter:
        """Return its letter, or raise Invalid."""
        return Letter.of(parse_json(_read_ordinary(self.path)))

    def read_note(self) -> str | None:
        """Return the reason or the report that lies beside it."""
        if self.path.parent.name in NOTES:
            with suppress(Invalid):
                return _read_ordinary(self.note)[:LARGEST].decode(errors="replace").rstrip()
        return None

    def peek(self) -> Letter | None:
        """Return its letter, if it holds one."""
        try:
            return self.read()
        except Invalid:
            return None


class Inbox:
    """One agent's three folders on this device. They are made when something is put in them."""

    def __init__(self, settings: Settings, agent: str) -> None:
        self.settings, self.agent = settings, known_spelling(plain_name(agent), settings)
        self.path = root_of(settings) / self.agent / "inbox"

    @classmethod
    def known(cls, settings: Settings, agent: str) -> "Inbox":
        """Refuse an unknown agent, so that a misspelt name does not look like an empty inbox."""
        inbox = cls(settings, agent)
        named = map(composed, AgentSections.of(settings).agents)
        known = {*BUILT_IN_AGENTS, *named, *agents_with_inboxes(settings)}
        if inbox.agent not in known:
            raise RelayError(
                f"{inbox.agent} has no inbox under {root_of(settings)}."
                f"{did_you_mean(inbox.agent, known)} `relay inbox list` shows those that do."
            )
        return inbox

    @property
    def lock_name(self) -> str:
        return f"inbox-{self.agent}"

    def files(self, folder: Folder) -> list[File]:
        """Return a folder's files, valid or not, oldest first."""
        ignored = (".tmp", NOTES.get(folder, ".tmp"))
        found = []
        with suppress(FileNotFoundError), os.scandir(self.path / folder) as entries:
            for entry in entries:
                if not (entry.name[0] == "." or entry.name.endswith(ignored) or entry.is_dir()):
                    with suppress(FileNotFoundError):
                        found.append(File.at(Path(entry.path)))
        return sorted(found, key=lambda file: (file.changed, file.path.name))

    def put(self, stem: str, data: bytes) -> None:
        """Write a file into incoming/, unless this inbox already has the very same one."""
        try:
            for folder in FOLDERS:
                make_private_folder(self.path / folder)
            for name in _alternatives(stem):
                if any(_holds(self.path / folder / f"{name}.json", data) for folder in FOLDERS):
                    return
                with suppress(FileExistsError):
                    write_atomically(self.path / "incoming" / f"{name}.json", data, overwrite=False)
                    return
        except OSError as error:
            raise disk_error(self.path, error) from None

    def move(self, file: File, folder: Folder, note: str | None = None) -> Path:
        """Move a file under a name that is free, and return its new path. Hold the inbox's lock.

        The note is written first, so that a crash never leaves a file without its reason.
        """
        destination, ending = self.path / folder, file.path.name.removeprefix(file.stem)
        try:
            make_private_folder(destination)
            target = next(
                destination / f"{stem}{ending}"
                for stem in _alternatives(file.stem)
                if not os.path.lexists(destination / f"{stem}{ending}")
                and (note is None or _write_note(destination / f"{stem}{NOTES[folder]}", note))
            )
            if folder == "processed":
                # Retention counts from now, however long the file waited.
                os.utime(file.path, follow_symlinks=False)
            file.path.rename(target)
        except OSError as error:
            raise disk_error(destination, error) from None
        return target


def _read_ordinary(path: Path) -> bytes:
    """Read just past the limit. A link could lead to any file, and a pipe would never end."""
    try:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(path, flags), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise Invalid("it is not an ordinary file. Write the envelope as one.")
            return file.read(LARGEST + 1)
    except OSError as error:
        cause = "it is a symbolic link" if error.errno == errno.ELOOP else error.strerror
        raise Invalid(f"it cannot be read ({cause}). Put a readable copy there.") from None


def _alternatives(stem: str) -> Iterator[str]:
    if len(raw := os.fsencode(stem)) > _LONGEST_STEM:
        stem = raw[:_LONGEST_STEM].decode(errors="ignore")
    yield stem
    yield from (f"{stem}-{number}" for number in itertools.count(2))


def _holds(path: Path, data: bytes) -> bool:
    try:
        return path.stat().st_size == len(data) and path.read_bytes() == data
    except FileNotFoundError:
        return False


def _write_note(path: Path, note: str) -> bool:
    data = note.encode(errors="backslashreplace")
    try:
        # Only a report is synced to disk: a retry would produce a lost reason again.
        write_atomically(path, data, overwrite=False, durable=path.parent.name != "failed")
    except FileExistsError:
        return _holds(path, data)  # A move that was cut short left it.
    return True
