"""Waking whoever waits for a key: a table's name, or a word that a transaction has touched.

Each commit lists its keys in the `commits` table. A process wakes its own waiters as it commits,
and one thread of it reads that table to learn what other processes have changed.
"""

import os
import select
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import apsw

from relay.errors import StoreError
from relay.protocol.ids import new_id

# A short-lived command polls. The daemon is woken by its doorbell, and polls as a fallback.
POLL_SECONDS = 0.03
DOORBELL_POLL_SECONDS = 2.0
_KEPT_COMMITS = 4096


class Signal:
    """Remembers that something may have changed. Open it first, then look, then wait."""

    def __init__(self, changes: "Changes", keys: Iterable[str]) -> None:
        self.keys = frozenset(keys)
        self._changes = changes
        self._flag = threading.Event()
        self._waker: Callable[[], object] | None = None

    def __enter__(self) -> Self:
        self._changes.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._changes.remove(self)

    def set(self) -> None:
        """Wake the waiter. Any thread may call this."""
        if not self._flag.is_set():
            self._flag.set()
            if waker := self._waker:
                with suppress(RuntimeError):  # Its loop has closed.
                    waker()

    def block(self, timeout: float | None = None) -> bool:
        """Wait in a thread, and return whether there was a change."""
        changed = self._flag.wait(timeout)
        self._flag.clear()
        return changed

    async def wait(self, timeout: float | None = None) -> bool:
        """Wait on the event loop, and return whether there was a change."""
        import asyncio

        loop, event = asyncio.get_running_loop(), asyncio.Event()
        self._waker = lambda: loop.call_soon_threadsafe(event.set)
        try:
            if not self._flag.is_set():
                async with asyncio.timeout(timeout):
                    await event.wait()
        except TimeoutError:
            return False
        finally:
            self._waker = None
        self._flag.clear()
        return True


class Changes:
    """Tells signals about commits."""

    def __init__(
        self, doorbell: Path, connect: Callable[[], apsw.Connection], check: Callable[[], None]
    ) -> None:
        self._doorbell, self._connect, self._check = doorbell, connect, check
        self._writer = new_id()
        self._signals: dict[str, set[Signal]] = {}
        self._lock = threading.Lock()
        self._listening: int | None = None
        self._watcher: threading.Thread | None = None
        self._closed = False

    def add(self, signal: Signal) -> None:
        with self._lock:
            if self._watcher is None:
                log = _CommitLog(self._connect(), self._writer)
                self._watcher = threading.Thread(target=self._watch, args=(log,), daemon=True)
                self._watcher.start()
            for key in signal.keys:
                self._signals.setdefault(key, set()).add(signal)

    def remove(self, signal: Signal) -> None:
        with self._lock:
            for key in signal.keys:
                self._signals[key].remove(signal)
                if not self._signals[key]:
                    del self._signals[key]

    def record(self, writer: apsw.Connection, keys: Iterable[str]) -> None:
        """List the keys of the transaction that is about to commit."""
        writer.execute("INSERT INTO commits VALUES (NULL, ?, ?)", (self._writer, "\n".join(keys)))
        if (number := writer.last_insert_rowid()) % 256 == 0:
            writer.execute("DELETE FROM commits WHERE number <= ?", (number - _KEPT_COMMITS,))

    def committed(self, keys: Iterable[str]) -> None:
        self.wake(keys)
        if self._listening is None:
            self._ring()

    def wake(self, keys: Iterable[str] | None) -> None:
        """Wake this process's waiters for these keys, or with None all of them."""
        with self._lock:
            keys = self._signals if keys is None else keys
            signals = {signal for key in keys for signal in self._signals.get(key, ())}
        for signal in signals:
            signal.set()

    def answer_doorbell(self) -> None:
        """Become the one process, the daemon, that others wake when they commit."""
        self._doorbell.unlink(missing_ok=True)
        os.mkfifo(self._doorbell, 0o600)
        self._listening = os.open(self._doorbell, os.O_RDWR | os.O_NONBLOCK)

    def close(self) -> None:
        self._closed = True
        if self._listening is not None:
            os.write(self._listening, b".")
        if self._watcher is not None:
            self._watcher.join()
        if self._listening is not None:
            os.close(self._listening)

    def _ring(self) -> None:
        with suppress(OSError):  # There is no daemon, or its doorbell's buffer is full.
            descriptor = os.open(self._doorbell, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(descriptor, b".")
            finally:
                os.close(descriptor)

    def _watch(self, log: "_CommitLog") -> None:
        with closing(log.connection):
            while not self._closed:
                if self._listening is None:
                    select.select([], [], [], POLL_SECONDS)
                elif select.select([self._listening], [], [], DOORBELL_POLL_SECONDS)[0]:
                    os.read(self._listening, 1 << 16)
                try:
                    self._check()
                    self.wake(log.read())
                except (StoreError, apsw.Error):
                    self.wake(None)  # Each waiter's own query then reports the error.


class _CommitLog:
    """Follows the `commits` table on a connection of its own, so that it waits for no writer."""

    def __init__(self, connection: apsw.Connection, writer: str) -> None:
        self.connection, self._writer = connection, writer
        with connection:
            self._number = connection.execute("SELECT max(number) FROM commits").get or 0
            self._version = connection.data_version()

    def read(self) -> set[str] | None:
        """Return the keys that others have committed since the last call, or None if unknown."""
        sql = "SELECT number, writer, keys FROM commits WHERE number > ? ORDER BY number"
        rows: list[Any] = self.connection.execute(sql, (self._number,)).fetchall()
        version, self._version = self._version, self.connection.data_version()
        if not rows:
            # A daemon that has not been restarted since an upgrade lists no keys.
            return set() if version == self._version else None
        expected, self._number = self._number + 1, rows[-1][0]
        if rows[0][0] != expected:
            return None
        return {key for _, by, keys in rows if by != self._writer for key in keys.split("\n")}
