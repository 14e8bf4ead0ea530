"""Unpacking a backup, or a copy of the database, and checking all of it."""

import gzip
import os
import shutil
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from relay.errors import RelayError
from relay.features.backups.model import FORMAT, MANIFEST, Manifest, is_token
from relay.settings.model import Settings
from relay.settings.paths import Paths
from relay.settings.sources import LARGEST_FILE
from relay.store.copies import REPLACED
from relay.store.custody import find_damage

_SQLITE = b"SQLite format 3\0"
_UNREADABLE = (gzip.BadGzipFile, tarfile.TarError, EOFError, zlib.error)


class Unusable(RelayError):
    def __init__(self, source: Path, fault: str) -> None:
        super().__init__(f"{source} cannot be restored: {fault} Nothing was changed.")


def identify(file: Path, settings: Settings) -> Manifest | None:
    """Return a backup's manifest, or None for any other file."""
    with suppress(*_UNREADABLE, ValidationError), tarfile.open(file, "r:gz") as archive:
        first = archive.next()
        if first and first.name == MANIFEST and (content := archive.extractfile(first)):
            manifest = Manifest.model_validate_json(content.read(LARGEST_FILE))
            if manifest.secrets is None:
                manifest.secrets = any(map(settings.is_secret, manifest.variables)) or any(
                    name.endswith(".env") or is_token(Path(name)) for name in archive.getnames()
                )
            return manifest
    return None


def unpack(source: Path, into: Paths) -> Manifest | None:
    """Fill two empty folders. Only an archive has a manifest."""
    into.state.mkdir()
    manifest = None
    if source.is_dir():
        _copy_replaced(source, into)
    elif _is_database(source):
        # The newest commits of a database that was in use are in the WAL beside it.
        for ending in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{source}{ending}", f"{into.database}{ending}")
        into.database.chmod(0o600)
    else:
        manifest = _unpack_archive(source, into.state.parent)
    if not into.database.is_file():
        raise Unusable(source, "it has no database. Use a file that `relay backup` wrote.")
    if damage := find_damage(into.database):
        raise Unusable(source, f"its database is damaged ({damage}). Use an older one.")
    return manifest


def _is_database(source: Path) -> bool:
    with source.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def _copy_replaced(source: Path, into: Paths) -> None:
    """Take back what an earlier restore put aside."""
    if source.resolve().parent.name != REPLACED:
        raise Unusable(source, "it is a folder. Name a file that `relay backup` wrote.")
    for folder in (into.state, into.config):
        if (source / folder.name).is_dir():
            shutil.copytree(source / folder.name, folder, symlinks=True, dirs_exist_ok=True)


def _unpack_archive(source: Path, folder: Path) -> Manifest:
    try:
        with gzip.open(source) as plain, tarfile.open(fileobj=plain, mode="r|") as archive:
            for member in archive:
                if not member.isdir():
                    _extract(source, archive, member, folder)
            while plain.read(1 << 20):  # gzip's checksum is only tested at the very end.
                pass
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except _UNREADABLE:
        raise Unusable(source, "it is cut short, damaged, or not from `relay backup`.") from None
    except (FileNotFoundError, ValidationError):
        raise Unusable(source, "it is not from `relay backup`.") from None
    if manifest.format > FORMAT:
        raise Unusable(source, f"relay {manifest.version} wrote it. Upgrade relay here first.")
    return manifest


def _extract(source: Path, archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    parts = PurePosixPath(member.name).parts
    is_ours = parts == (MANIFEST,) or (len(parts) > 1 and parts[0] in ("state", "config"))
    content = archive.extractfile(member) if member.isfile() else None
    if content is None or not is_ours or ".." in parts:
        raise Unusable(source, f"it holds {member.name[:80]!r}, which no backup does.")
    if member.size > shutil.disk_usage(folder).free:
        raise Unusable(source, "the disk has no room to unpack it. Free some space.")
    target = folder.joinpath(*parts)
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(target, os.O_WRONLY | os.O_CREAT, member.mode & 0o700 | 0o600), "wb") as file:
        shutil.copyfileobj(content, file)
    if member.mtime:  # An inbox orders and ages its letters by this.
        os.utime(target, (member.mtime, member.mtime))
