"""Copies of the database, each whole in one file."""

import os
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import apsw

from relay.store.files import sync, sync_folder

FOLDER = "copies"
REPLACED = "replaced"


def replaced_folder(state: Path) -> Path:
    """Name a new folder for whatever a restore or an install is about to replace."""
    return state / REPLACED / f"{datetime.now(UTC):%FT%H%M%S.%f}"


def daily_copies(database: Path) -> list[Path]:
    """Return the daily copies, newest first."""
    return sorted(database.with_name(FOLDER).glob("relay-*.db"), reverse=True)


def snapshot(database: Path, target: Path) -> None:
    """Write the database as it is at one moment. Writers are not held up meanwhile."""
    target.unlink(missing_ok=True)
    with open(os.open(target, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
        with closing(apsw.Connection(str(database), apsw.SQLITE_OPEN_READONLY)) as source:
            source.set_busy_timeout(30_000)
            source.execute("VACUUM INTO ?", (str(target),))
        sync(file.fileno())
    sync_folder(target.parent)
