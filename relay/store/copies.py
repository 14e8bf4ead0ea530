"""Copies of the database, each whole in one file."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import apsw

from relay.store.files import make_private_folder, sync, sync_folder

FOLDER = "copies"
REPLACED = "replaced"


def replaced_folder(state: Path) -> Path:
    """Name a new folder for whatever a restore or an install is about to replace."""
    return state / REPLACED / f"{datetime.now(UTC):%FT%H%M%S.%f}"


def daily_copies(database: Path) -> list[Path]:
    """Return the daily copies, newest first."""
    return sorted(database.with_name(FOLDER).glob("relay-*.db"), reverse=True)


def upgrade_copies(database: Path) -> list[Path]:
    """Return the copies that were made before a migration."""
    return list(database.with_name(FOLDER).glob("before-upgrade-*.db"))


def keep(database: Path, name: str) -> Path:
    """Copy the database as it is at one moment. Writers are not held up meanwhile."""
    make_private_folder(folder := database.with_name(FOLDER))
    unfinished = folder / "unfinished"
    # SQLite would play the journal of a copy that was killed back into this one.
    for leftover in folder.glob("unfinished*"):
        leftover.unlink()
    try:
        with open(os.open(unfinished, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
            with reading(database) as source:
                source.execute("VACUUM INTO ?", (str(unfinished),))
            sync(file.fileno())
        unfinished.replace(folder / name)
    finally:
        unfinished.unlink(missing_ok=True)
    sync_folder(folder)
    return folder / name


@contextmanager
def reading(database: Path) -> Iterator[apsw.Connection]:
    """Open a database of any format to read it, even on a full disk."""
    connection = apsw.Connection(str(database), apsw.SQLITE_OPEN_READONLY)
    connection.set_busy_timeout(30_000)
    try:
        connection.pragma("schema_version")
    except (apsw.IOError, apsw.FullError):
        # There is no room for the WAL's index. A connection that is alone keeps it in memory.
        connection.close()
        connection = apsw.Connection(str(database), apsw.SQLITE_OPEN_READWRITE)
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        connection.pragma("locking_mode", "exclusive")
    with closing(connection):
        yield connection


@dataclass(frozen=True)
class Superseded:
    """The database that a restore is about to replace. It may be absent, damaged or older."""

    path: Path

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Return nothing if it cannot be read."""
        with suppress(apsw.Error), reading(self.path) as connection:
            return connection.execute(sql).fetchall()
        return []
