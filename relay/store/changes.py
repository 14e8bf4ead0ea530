"""Waking whoever waits for a table to change, in this process or after a commit in another."""

import os
import select
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from relay.errors import StoreError

# A short-lived command polls. The daemon is rung awake, and polls only in case a ring is lost.
POLL_SECONDS = 0.03
DOORBELL_POLL_SECONDS = 2.0


class Signal:
    """Remembers that something may have changed. Open it first, then look, then wait."""

    def __init__(self, changes: "Changes", tables: Iterable[str]) -> None:
        self.tables = frozenset(tables)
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
    """Tells signals about commits. Another process's commit wakes every signal."""

    def __init__(self, doorbell: Path, foreign_version: Callable[[], int]) -> None:
        self._doorbell = doorbell
        self._foreign_version = foreign_version
        self._signals: frozenset[Signal] = frozenset()
        self._lock = threading.Lock()
        self._listening: int | None = None
        self._watcher: threading.Thread | None = None
        self._closed = False

    def add(self, signal: Signal) -> None:
        with self._lock:
            self._signals |= {signal}
            if self._watcher is None:
                seen = self._foreign_version()
                self._watcher = threading.Thread(target=self._watch, args=(seen,), daemon=True)
                self._watcher.start()

    def remove(self, signal: Signal) -> None:
        with self._lock:
            self._signals -= {signal}

    def committed(self, tables: set[str]) -> None:
        for signal in self._signals:
            if not signal.tables.isdisjoint(tables):
                signal.set()
        if self._listening is None:
            self._ring()

    def answer_doorbell(self) -> None:
        """Become the one process, the daemon, that others wake when they commit."""
        self._doorbell.unlink(missing_ok=True)
        os.mkfifo(self._doorbell, 0o600)
        self._listening = os.open(self._doorbell, os.O_RDWR | os.O_NONBLOCK)

    def close(self) -> None:
        self._closed = True
        if self._listening is not None:
            self._ring()
        if self._watcher is not None:
            self._watcher.join()
        if self._listening is not None:
            os.close(self._listening)

    def _ring(self) -> None:
        with suppress(OSError):  # No daemon, or one that has rings enough to read.
            descriptor = os.open(self._doorbell, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(descriptor, b".")
            finally:
                os.close(descriptor)

    def _watch(self, seen: int) -> None:
        while not self._closed:
            if self._listening is None:
                select.select([], [], [], POLL_SECONDS)
            elif select.select([self._listening], [], [], DOORBELL_POLL_SECONDS)[0]:
                os.read(self._listening, 1 << 16)
            with suppress(StoreError):
                if (version := self._foreign_version()) != seen:
                    seen = version
                    for signal in self._signals:
                        signal.set()
