"""The database's version. Migration N is `migrations/N_name.sql`, and is never edited."""

import shlex
from pathlib import Path

import apsw

from relay.errors import StoreError
from relay.store import copies
from relay.store.files import DISK_ADVICE

MIGRATIONS = {
    int(path.name.partition("_")[0]): path
    for path in sorted((Path(__file__).parent / "migrations").glob("*.sql"))
}
VERSION = max(MIGRATIONS)


def is_current(connection: apsw.Connection) -> bool:
    """A copy made by `VACUUM INTO` has the right version, but is not in WAL mode."""
    return _version(connection) == VERSION and connection.pragma("journal_mode") == "wal"


def migrate(connection: apsw.Connection, *, copy_of: Path | None) -> None:
    """Bring the database up to date in one transaction, or refuse one from a newer relay.

    `copy_of` is its path, unless it is itself a copy and so needs none to go back to.
    """
    if is_current(connection):
        return
    connection.pragma("journal_mode", "wal")
    connection.execute("BEGIN IMMEDIATE")
    try:
        # Another process may have migrated while this one waited for the lock.
        current = _version(connection)
        copy = _keep_copy(copy_of, current) if copy_of and 0 < current < VERSION else None
        for number, path in MIGRATIONS.items():
            if number > current:
                connection.execute(path.read_text(encoding="utf-8")).fetchall()
        connection.pragma("user_version", VERSION)
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
    if copy:
        import logging

        # This reaches standard error in any process, and the log where there is one.
        logging.getLogger("relay").warning(
            "relay has upgraded its database. Run `relay service install` to start the new daemon. "
            "To go back: `relay service stop`, install the earlier relay, and `relay restore %s`",
            shlex.quote(str(copy)),
        )


def _keep_copy(database: Path, version: int) -> Path:
    try:
        return copies.keep(database, f"before-upgrade-{version}.db")
    except (OSError, apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
        raise StoreError(
            f"{database} needs an upgrade, and cannot be copied first: {error}. {DISK_ADVICE} "
            "Nothing was changed."
        ) from None


def _version(connection: apsw.Connection) -> int:
    version: int = connection.pragma("user_version")
    if version > VERSION:
        raise StoreError(
            f"{connection.filename} was written by a newer relay (format {version}; this one "
            f"reads up to {VERSION}). Upgrade relay on this machine. Nothing was changed."
        )
    return version
