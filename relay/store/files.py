"""Files that are whole or absent, whenever the process dies."""

import errno
import fcntl
import os
import re
import sys
from pathlib import Path

from relay.errors import StoreError
from relay.protocol.ids import new_id

DISK_ADVICE = "Check the disk's free space and the folder's permissions."
_NO_DESCRIPTORS = "relay has no file descriptors left. Raise the limit (`ulimit -n`), or run less."
_READ_ONLY = (
    "The folder is read-only for this process. Check its owner and mode; if a sandbox runs this "
    "command, let it write there."
)
_ADVICE = {
    errno.EMFILE: _NO_DESCRIPTORS,
    errno.ENFILE: _NO_DESCRIPTORS,
    errno.EACCES: _READ_ONLY,
    errno.EPERM: _READ_ONLY,
    errno.EROFS: _READ_ONLY,
}
_WINDOWS_FILESYSTEMS = ("9p", "drvfs", "v9fs")
_SYNCED_FOLDER = re.compile(
    r"(Dropbox|OneDrive|Google ?Drive|Mobile Documents|CloudStorage|iCloud ?Drive|Nextcloud)\b.*",
    re.IGNORECASE,
)


def make_private_folder(path: Path) -> None:
    """Create a folder that only this user may enter. One that exists is left as it is."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def real_path(path: Path) -> Path:
    """Follow links. Unlike `Path.resolve`, it leaves a loop to fail as an OSError when used."""
    return Path(os.path.realpath(path))


def write_atomically(
    path: Path, data: bytes, *, durable: bool = True, overwrite: bool = True, mode: int = 0o600
) -> None:
    """Write a file through a hidden temporary one beside it.

    A file that can be rebuilt need not be `durable`, which saves two syncs. Without `overwrite`,
    an existing file raises FileExistsError.
    """
    temporary = path.with_name(f".{new_id()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                sync(file.fileno())
        (os.replace if overwrite else os.link)(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def sync(descriptor: int) -> None:
    """Push a file to the disk itself. On macOS, `fsync` stops at the drive's cache."""
    if sys.platform == "darwin":
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError:
            os.fsync(descriptor)
    else:
        os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    """Make the creation, renaming or removal of a file in this folder survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def is_on_windows_drive(path: Path) -> bool:
    """Whether `path` is on a Windows drive mounted in WSL, where SQLite's WAL does not work."""
    real = real_path(path)
    if re.match(r"/mnt/[a-z](/|$)", str(real)):
        return True
    try:
        if "microsoft" not in Path("/proc/version").read_text().lower():
            return False
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    except (OSError, UnicodeError):
        return False
    holders = [(len(where), kind) for _, where, kind, *_ in mounts if real.is_relative_to(where)]
    return bool(holders) and max(holders)[1] in _WINDOWS_FILESYSTEMS


def synced_folder(path: Path) -> str | None:
    """Return the name of the cloud-synced folder that holds `path`, if one does."""
    return next((part for part in real_path(path).parts if _SYNCED_FOLDER.fullmatch(part)), None)


def disk_error(path: Path, error: OSError) -> StoreError:
    advice = _ADVICE.get(error.errno or 0, DISK_ADVICE)
    return StoreError(f"cannot write {path}: {error.strerror or error}. {advice}")
