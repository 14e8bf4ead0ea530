"""Lock files. The kernel frees one when its holder dies, so a held lock proves a live holder."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from relay.store.files import disk_error, make_private_folder


class FileLock:
    """An exclusive `flock`, between threads as well as processes. Its file goes on release."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def acquire(self, timeout: float | None = None) -> bool:
        """Take the lock, waiting at most `timeout` seconds, and return whether it was taken."""
        deadline = None if timeout is None else time.monotonic() + timeout
        pause = 0.001
        while not self._try(block=deadline is None):
            if deadline is not None:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(pause)
                pause = min(pause * 1.5, 0.02)
        return True

    def write(self, text: str) -> None:
        """Leave a note in the held file, if the disk has room for it."""
        if self._descriptor is not None:
            with suppress(OSError):
                os.ftruncate(self._descriptor, 0)
                os.pwrite(self._descriptor, text.encode(), 0)

    def release(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.unlink(self.path)
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _try(self, *, block: bool) -> bool:
        descriptor = self._open()
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if block else fcntl.LOCK_NB))
            # The last holder may have removed the file while this one waited for it.
            if os.fstat(descriptor).st_ino == os.stat(self.path).st_ino:
                self._descriptor = descriptor
                return True
        except (BlockingIOError, FileNotFoundError):
            pass
        finally:
            if self._descriptor is None:
                os.close(descriptor)
        return False

    def _open(self) -> int:
        try:
            try:
                return os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
            except FileNotFoundError:
                make_private_folder(self.path.parent)
                return os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise disk_error(self.path, error) from None


def is_held(path: Path) -> bool:
    """Whether a live process holds this lock."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise disk_error(path, error) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def prune_locks(folder: Path, pattern: str = "*") -> None:
    """Remove the lock files that dead processes left behind."""
    for path in folder.glob(pattern):
        lock = FileLock(path)
        if lock.acquire(timeout=0):
            lock.release()
