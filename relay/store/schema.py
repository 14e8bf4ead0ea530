"""The database's version. Migration N is `migrations/N_name.sql`, and is never edited."""

from pathlib import Path

import apsw

from relay.errors import StoreError

MIGRATIONS = {
    int(path.name.partition("_")[0]): path
    for path in sorted((Path(__file__).parent / "migrations").glob("*.sql"))
}
VERSION = max(MIGRATIONS)


def is_current(connection: apsw.Connection) -> bool:
    """A copy made by `VACUUM INTO` has the right version, but is not in WAL mode."""
    return _version(connection) == VERSION and connection.pragma("journal_mode") == "wal"


def migrate(connection: apsw.Connection) -> None:
    """Bring the database up to date in one transaction, or refuse one from a newer relay."""
    if is_current(connection):
        return
    connection.pragma("journal_mode", "wal")
    connection.execute("BEGIN IMMEDIATE")
    try:
        # Another process may have migrated while this one waited for the lock.
        current = _version(connection)
        for number, path in MIGRATIONS.items():
            if number > current:
                connection.execute(path.read_text(encoding="utf-8")).fetchall()
        connection.pragma("user_version", VERSION)
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


def _version(connection: apsw.Connection) -> int:
    version: int = connection.pragma("user_version")
    if version > VERSION:
        raise StoreError(
            f"{connection.filename} was written by a newer relay (format {version}; this one "
            f"reads up to {VERSION}). Upgrade relay on this machine. Nothing was changed."
        )
    return version
