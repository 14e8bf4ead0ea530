"""SQLite's errors, put as a cause and a next step."""

import errno
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from relay.errors import StoreError
from relay.store.copies import daily_copies
from relay.store.files import DISK_ADVICE, disk_error

_DAMAGED = (apsw.CorruptError, apsw.NotADBError)
# Any other error of SQLite is a mistake in relay.
FAILURES = (
    *_DAMAGED,
    apsw.BusyError,
    apsw.CantOpenError,
    apsw.ConnectionClosedError,
    apsw.FullError,
    apsw.IOError,
    apsw.ProtocolError,
    apsw.ReadOnlyError,
)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise explain(path, error) from None


def explain(path: Path, error: apsw.Error) -> StoreError:
    cause = f"cannot use {path}: {error}."
    if isinstance(error, _DAMAGED):
        return StoreError(f"{cause} {way_back(path)}")
    if isinstance(error, apsw.BusyError):
        return StoreError(f"{cause} Another process has held it for long; stop it and try again.")
    if isinstance(error, apsw.CantOpenError | apsw.ReadOnlyError) and (found := _obstacle(path)):
        return disk_error(path, found)
    return StoreError(f"{cause} {DISK_ADVICE}")


def way_back(path: Path) -> str:
    """Say what to do about a damaged database."""
    newest = next(iter(daily_copies(path)), None)
    restore = (
        f"{shlex.quote(str(newest))}`, the newest daily copy," if newest else "FILE` with a backup,"
    )
    return (
        f"Stop the daemon first (`relay service stop`, or Ctrl-C). "
        f"Then run `relay restore {restore} or move "
        f"{path.name}, {path.name}-wal and {path.name}-shm out of that folder together to start "
        "afresh, which loses the history and the messages that no agent has taken yet."
    )


def _obstacle(path: Path) -> OSError | None:
    """SQLite does not say why it cannot open a file, so try what it needs."""
    try:
        # It takes a descriptor each for the database and its WAL.
        with tempfile.TemporaryFile(dir=path.parent), tempfile.TemporaryFile(dir=path.parent):
            pass
    except OSError as error:
        return error
    # Opening the database itself would drop this process's locks on it.
    if os.access(path, os.R_OK | os.W_OK):
        return None
    return OSError(errno.EACCES, os.strerror(errno.EACCES))
