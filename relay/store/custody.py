"""Noticing that the database was moved, deleted or replaced while a process had it open.

SQLite goes on writing to the files that it opened, wherever they are now. A daemon would then
acknowledge messages that no later command can find. So each process notes which three files it
opened (the database, its WAL and the WAL's index), and stores nothing once one of them is gone.
"""

import os
import time
from contextlib import closing, suppress
from pathlib import Path

import apsw

from relay.errors import StoreError
from relay.store.failures import way_back
from relay.store.files import disk_error
from relay.store.locks import FileLock, is_held

# How long a command waits for a daemon to let go of files that are no longer in place.
_HANDOVER_SECONDS = 15.0


class Displaced(StoreError):
    """The database that this process opened is no longer the one in the state folder."""


class Overwritten(Displaced):
    """It is the same file, but what it holds no longer fits its WAL."""


class Custody:
    """Make one once the files are open. `loss` never clears: the database must be opened anew."""

    def __init__(self, path: Path) -> None:
        self._path, self._files = path, _files(path)
        self._opened = _identities(self._files)
        self.loss: Displaced | None = None
        # Only the daemon has these.
        self._lock: FileLock | None = None
        self._written_at: int | None = None

    @property
    def is_daemons(self) -> bool:
        return self._lock is not None

    def claim(self) -> None:
        """Say which files the daemon has, for `wait_for_handover`."""
        self._lock = FileLock(_claim_path(self._path))
        self._lock.acquire()
        self._lock.write(" ".join(self._opened))
        self.note_own_write()

    def check(self) -> None:
        """Raise Displaced unless the three files are where they were."""
        if self.loss is None and (found := _identities(self._files)) != self._opened:
            gone = next(n for n, identity in enumerate(found) if identity != self._opened[n])
            self.loss = Displaced(
                f"{self._files[gone]} was moved, deleted or replaced while relay had it open. "
                "Nothing more is stored in it. Start again, to use what is there now."
            )
        if self.loss is not None:
            raise self.loss.with_traceback(None)

    def check_content(self) -> bool:
        """Return whether another program has written to the daemon's file, and left it sound.

        A copy made over the file keeps its inode, and the old WAL would be laid over it.
        """
        if not self.is_daemons or self._written_at == _modified(self._path):
            return False
        self.note_own_write()
        if damage := find_damage(self._path):
            self.loss = Overwritten(
                f"{self._path} was overwritten while relay had it open ({damage}). Nothing more is "
                "stored in it. Start again, and run `relay doctor`. If it is still damaged: "
                + way_back(self._path)
            )
            raise self.loss
        return True

    def note_own_write(self) -> None:
        if self.is_daemons:
            self._written_at = _modified(self._path)

    def close(self, writer: apsw.Connection) -> None:
        """Close the last connection. The daemon leaves its database whole in one file."""
        with suppress(StoreError, apsw.Error):
            self.check()
            self.check_content()
        is_overwritten = isinstance(self.loss, Overwritten)
        has_emptied_wal = self.is_daemons and not is_overwritten and _empty_wal(writer)
        if self.loss is not None:
            # The WAL's index may by now describe another WAL.
            writer.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        writer.close()
        if self._lock is None:
            return
        if self.loss and (
            has_emptied_wal or (is_overwritten and not find_damage(self._path, alone=True))
        ):
            self._remove_wal()
        self._lock.release()

    def _remove_wal(self) -> None:
        """Delete the orphaned WAL, so that the next database does not use it."""
        for file, opened in zip(self._files[1:], self._opened[1:], strict=True):
            if _identity(file) == opened:
                with suppress(OSError):
                    os.unlink(file)


def wait_for_handover(path: Path) -> None:
    """Wait until the daemon has closed replaced files, whose WAL would corrupt the new ones."""
    claim, give_up = _claim_path(path), time.monotonic() + _HANDOVER_SECONDS
    with suppress(FileNotFoundError):
        while is_held(claim) and claim.read_text().split() not in ([], _identities(_files(path))):
            if time.monotonic() > give_up:
                raise StoreError(
                    f"{path} was moved, deleted or replaced, and the daemon still has the old "
                    "one. Stop the daemon (`relay service stop`, or Ctrl-C), and try again."
                )
            time.sleep(0.05)


def find_damage(path: Path, *, alone: bool = False) -> str | None:
    """Read every page, and return the first fault. `alone` leaves the WAL out."""
    uri = path.absolute().as_uri() + ("?immutable=1" if alone else "")
    try:
        with closing(apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)) as db:
            db.set_busy_timeout(5000)
            verdict: str = db.pragma("integrity_check", 1)
    except (apsw.CorruptError, apsw.NotADBError) as error:
        return str(error)
    return None if verdict == "ok" else verdict.splitlines()[-1]


def _empty_wal(writer: apsw.Connection) -> bool:
    """Move the WAL's commits into the database, even while other processes have it open."""
    writer.set_busy_timeout(3000)
    with suppress(apsw.Error):
        writer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        return True
    return False


def _claim_path(path: Path) -> Path:
    return path.with_suffix(".claim")


def _files(path: Path) -> list[str]:
    # SQLite follows a link, and keeps the WAL beside the file that it leads to.
    real = os.path.realpath(path) if path.is_symlink() else path
    return [str(path), f"{real}-wal", f"{real}-shm"]


def _identities(files: list[str]) -> list[str]:
    return [_identity(file) for file in files]


def _identity(file: str) -> str:
    try:
        found = os.stat(file)
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    except OSError as error:
        raise disk_error(Path(file), error) from None
    return f"{found.st_dev}:{found.st_ino}"


def _modified(path: Path) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None
