"""New databases that begin as a copy of a migrated one, which is much quicker to make."""

from contextlib import closing
from functools import cache
from pathlib import Path

import apsw

from relay.store import schema
from relay.store.locks import FileLock


@cache
def template():
    with closing(apsw.Connection(":memory:")) as connection:
        schema.migrate(connection, copy_of=None)
        return connection.serialize("main")


def fill_if_new(connection):
    """A hook for `apsw.connection_hooks`."""
    path = Path(connection.filename)
    if path.name != "relay.db" or connection.readonly("main") or not _is_new(path):
        return
    with FileLock(path.with_suffix(".lock")), closing(apsw.Connection(":memory:")) as source:
        if _is_new(path):
            source.deserialize("main", template())
            connection.set_busy_timeout(30_000)
            with connection.backup("main", source, "main") as backup:
                backup.step()


def _is_new(path):
    return not path.stat().st_size and not Path(f"{path}-wal").exists()
