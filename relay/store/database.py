"""The one SQLite file of a device. Any thread of any process may read and write it."""

import json
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import apsw

from relay.errors import StoreError
from relay.store import schema
from relay.store.changes import Changes, Signal
from relay.store.custody import Custody, find_damage, wait_for_handover
from relay.store.failures import FAILURES, explain, explained, way_back
from relay.store.files import disk_error, is_on_windows_drive, make_private_folder
from relay.store.locks import FileLock

Row = dict[str, Any]
# Counting the rest of a list stops here, so that it costs the same however much is stored.
MOST_COUNTED = 1000
Parameters = Sequence[Any] | Mapping[str, Any]

BUSY_SECONDS = 30
_IDLE_READERS, _READER_CACHE_KIB = 4, 256
# Each batch size is its own prepared statement, and the connection caches a hundred.
_ROWS_AT_ONCE = 16


class Database:
    """One connection writes, under a lock. Reads outside a transaction never wait for it."""

    def __init__(self, path: Path, *, keeps_copy: bool = True) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._owner: int | None = None
        self._synced = True
        self._readers: list[apsw.Connection] = []
        self._touched: set[str] = set()
        self._afterwards: dict[Hashable, Callable[[], None]] = {}
        self._closed = False
        wait_for_handover(path)
        self._create()
        with explained(path):
            self._writer = self._connect()
            if not schema.is_current(self._writer):
                # Switching to WAL does not wait for a busy database, so first runs take turns.
                with FileLock(path.with_suffix(".lock")):
                    schema.migrate(self._writer, copy_of=path if keeps_copy else None)
        self._writer.set_update_hook(lambda _, __, table, ___: self._touched.add(table))
        self.custody = Custody(path)
        self.changes = Changes(path.with_name("doorbell"), self._connect_reader, self.custody.check)

    def claim(self) -> None:
        """Become the daemon's: others wake it when they commit, and it watches over the files."""
        # By checkpointing sooner than others would, it is as a rule the file's only writer.
        if pages := self._writer.pragma("wal_autocheckpoint"):
            self._writer.wal_autocheckpoint(pages // 2)
        self.custody.claim()
        self.changes.answer_doorbell()

    @contextmanager
    def transaction(self, *, synced: bool = True) -> Iterator[None]:
        """Commit all or nothing, durably. Inside another transaction it is a savepoint.

        One that is not `synced` survives a crash, but a power cut only once a synced one follows.
        """
        if self.in_transaction:
            with explained(self.path), self._writer:
                yield
            return
        with self._lock, explained(self.path):
            try:
                self._begin(synced)
                yield
                if self._touched:
                    self.changes.record(self._writer, self._touched)
                self._writer.execute("COMMIT")
                self.custody.note_own_write()
            finally:
                self._owner = None
                touched, self._touched = self._touched, set()
                afterwards, self._afterwards = self._afterwards, {}
                if self._writer.in_transaction:
                    self._writer.execute("ROLLBACK")
        for action in afterwards.values():
            action()
        if touched:
            self.changes.committed(touched)

    @property
    def in_transaction(self) -> bool:
        """Whether the calling thread is inside `transaction`."""
        return self._owner == threading.get_ident()

    def after_commit(self, key: Hashable, action: Callable[[], None]) -> None:
        """Run `action` once the current transaction has committed, and only once for each key."""
        if self.in_transaction:
            self._afterwards[key] = action
        else:
            action()

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Run a statement that writes, and return the number of rows that it changed."""
        if not self.in_transaction:
            with self.transaction():
                return self.execute(sql, parameters)
        self._rows(self._writer, sql, parameters)
        return self._writer.changes()

    def insert(self, table: str, row: Mapping[str, Any], *, on_conflict: str = "ABORT") -> bool:
        """Insert a row, and return whether it went in. Names must never come from input."""
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        sql = f"INSERT OR {on_conflict} INTO {table} ({columns}) VALUES ({marks})"
        return self.execute(sql, tuple(row.values())) == 1

    def insert_all(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert rows, inside a transaction. Names must never come from input."""
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            marks = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self.execute(f"INSERT INTO {table} ({columns}) VALUES {marks}", [*chain(*some)])

    def all(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        """Return every row. `RETURNING` works too, inside a transaction."""
        if self.in_transaction:
            return self._rows(self._writer, sql, parameters)
        if self.custody.loss:
            self.custody.check()
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect_reader()
        try:
            return self._rows(reader, sql, parameters)
        finally:
            if len(self._readers) < _IDLE_READERS:
                self._readers.append(reader)
            else:
                reader.close()

    def one(self, sql: str, parameters: Parameters = ()) -> Row | None:
        rows = self.all(sql, parameters)
        return rows[0] if rows else None

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """Return the first column of the first row, or None."""
        row = self.one(sql, parameters)
        return None if row is None else next(iter(row.values()))

    def recall(self, key: str, default: Any = None) -> Any:
        """Return a small JSON value that `remember` stored."""
        text = self.value("SELECT value FROM facts WHERE key = ?", (key,))
        return default if text is None else json.loads(text)

    def remember(self, key: str, value: Any) -> None:
        """Store a small JSON value under a dotted key. None forgets it."""
        if value is None:
            self.execute("DELETE FROM facts WHERE key = ?", (key,))
        else:
            self.insert("facts", {"key": key, "value": json.dumps(value)}, on_conflict="REPLACE")

    def touch(self, *keys: str) -> None:
        """Wake the signals for these keys, in every process, once the transaction has committed."""
        if self.in_transaction:
            self._touched.update(keys)
        else:
            with self.transaction(synced=False):
                self._touched.update(keys)

    def signal(self, *keys: str) -> Signal:
        """Return a context that wakes for these keys: touched ones, or tables (with rowids)."""
        return Signal(self.changes, keys)

    def verify(self) -> None:
        """Read every page, and raise StoreError if one is damaged."""
        with explained(self.path):
            if damage := find_damage(self.path):
                raise StoreError(f"{self.path} is damaged: {damage}. {way_back(self.path)}")

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        self.changes.close()
        with self._lock:
            while self._readers:
                self._readers.pop().close()
            self.custody.close(self._writer)

    def _begin(self, synced: bool) -> None:
        if synced != self._synced:
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self._synced = synced
        self._writer.execute("BEGIN IMMEDIATE")
        self.custody.check()
        if self.custody.check_content():
            self._writer.release_memory()  # The pages that it has cached may be the old file's.
        self._owner = threading.get_ident()

    def _create(self) -> None:
        if self.path.exists():
            return
        if is_on_windows_drive(self.path.parent):
            raise StoreError(
                f"{self.path.parent} is on a Windows drive, where SQLite cannot work safely. "
                "Point RELAY_HOME at a folder under your Linux home, or unset it."
            )
        try:
            make_private_folder(self.path.parent)
            self.path.parent.chmod(0o700)
            # Closing a second descriptor would drop SQLite's locks, so only its creator opens it.
            with FileLock(self.path.with_suffix(".lock")):
                if not self.path.exists():
                    os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise disk_error(self.path, error) from None

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(str(self.path), apsw.SQLITE_OPEN_READWRITE)
        connection.set_busy_timeout(BUSY_SECONDS * 1000)
        connection.execute(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON"
        )
        return connection

    def _connect_reader(self) -> apsw.Connection:
        self.custody.check()
        if self._closed:
            raise StoreError("relay is stopping. Try again.")
        with explained(self.path):
            reader = self._connect()
            reader.pragma("query_only", True)
            # Each commit empties a reader's cache, so the usual 2 MiB would only hold memory.
            reader.pragma("cache_size", -_READER_CACHE_KIB)
            # Only the writer knows whether the WAL still belongs to the file.
            reader.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        return reader

    def _rows(self, connection: apsw.Connection, sql: str, parameters: Parameters) -> list[Row]:
        try:
            cursor = connection.execute(sql, parameters)
            first = next(cursor, None)
            if first is None:
                return []
            names = [column[0] for column in cursor.get_description()]
            return [dict(zip(names, row, strict=True)) for row in (first, *cursor)]
        except FAILURES as error:
            raise explain(self.path, error) from None
