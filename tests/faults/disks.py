"""Two ways to fill a device's disk."""

import errno
import os
import resource
import shutil
import subprocess
from contextlib import closing, contextmanager, suppress

import apsw


class SmallDisk:
    """The state folder is a tmpfs. When it is full, it is full for the daemon and for callers."""

    name = "tmpfs"

    def __init__(self, device):
        self._device, self._folder = device, device.paths.state

    def mount(self):
        """Return whether this user may."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        options = ("-t", "tmpfs", "-o", "size=256m,mode=700")
        command = ["mount", *options, "tmpfs", self._folder]
        return subprocess.run(command, capture_output=True).returncode == 0

    def close(self):
        """Leave a plain copy of the state where the tmpfs was."""
        copy = self._folder.with_name("state.copy")
        try:
            shutil.copytree(self._folder, copy, ignore=shutil.ignore_patterns("doorbell", "*.sock"))
        finally:
            subprocess.run(["umount", "--lazy", self._folder], check=True)
        copy.replace(self._folder)

    @contextmanager
    def full(self):
        # Otherwise SQLite would write on for a while, in the room that its log already has.
        with suppress(apsw.Error), closing(apsw.Connection(str(self._device.paths.database))) as db:
            db.set_busy_timeout(300)
            db.pragma("wal_checkpoint", "TRUNCATE")
        path = self._folder / "ballast"
        try:
            with path.open("wb") as ballast:
                size, step = 0, 1 << 26
                while step >= 4096:
                    try:
                        os.posix_fallocate(ballast.fileno(), size, step)
                        size += step
                    except OSError as error:
                        if error.errno != errno.ENOSPC:
                            raise
                        step //= 4
            yield
        finally:
            path.unlink()


class FileSizeLimit:
    """Every write of the daemon to a file fails. Callers feel it only through the daemon."""

    name = "RLIMIT_FSIZE"

    def __init__(self, device):
        self._device = device

    def close(self):
        pass

    @contextmanager
    def full(self):
        daemon, usual = self._device.daemon, resource.getrlimit(resource.RLIMIT_FSIZE)
        self._limit(daemon, (0, usual[1]))
        try:
            yield
        finally:
            self._limit(daemon, usual)

    @staticmethod
    def _limit(daemon, limits):
        if daemon is not None and daemon.poll() is None:
            with suppress(ProcessLookupError):
                resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, limits)


def disk_for(device, *, may_mount):
    disk = SmallDisk(device)
    return disk if may_mount and shutil.which("mount") and disk.mount() else FileSizeLimit(device)
