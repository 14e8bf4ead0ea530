"""Making a backup, and restoring one."""

import errno
from datetime import datetime
from pathlib import Path

from relay.errors import RelayError
from relay.features.backups import archiver, reader, restorer
from relay.operations.context import Context
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.protocol.times import moment
from relay.settings.model import Settings
from relay.store.files import disk_error, real_path


class Backup(Request):
    file: Path
    secrets: bool = False


class Saved(Result):
    """`elsewhere` are the folders that the settings put outside the state, and so left out."""

    file: Path
    size: int
    elsewhere: list[Path]


@operation("backups.backup")
def backup(context: Context, request: Backup) -> Saved:
    """Write one archive of the state and the settings."""
    rt, target = context.rt, real_path(context.locate(request.file))
    state, settings = real_path(rt.paths.state), rt.settings
    if not target.parent.is_dir():
        raise RelayError(f"{target.parent} is not a folder. Name a file in one that exists.")
    if target.is_relative_to(state) or target.is_relative_to(real_path(rt.paths.config)):
        raise RelayError(f"{target} is inside what it would save. Put it somewhere else.")
    if target.exists() and (loss := _lost_by_replacing(target, settings, request.secrets)):
        raise RelayError(f"{target} {loss}, so it is not replaced. Name a new file.")
    if not rt.paths.database.exists():
        rt.db  # noqa: B018 (this makes an empty one)
    try:
        archiver.write_backup(settings, target, secrets=request.secrets, warn=context.warn)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise disk_error(target, error) from None
    named = [path for each in settings.sections() for path in each.named_data(each.of(settings))]
    linked = [entry for entry in rt.paths.state.iterdir() if entry.is_symlink() and entry.is_dir()]
    elsewhere = [p for p in (*named, *linked) if p and not real_path(p).is_relative_to(state)]
    return Saved(file=target, size=target.stat().st_size, elsewhere=elsewhere)


def _lost_by_replacing(file: Path, settings: Settings, secrets: bool) -> str | None:
    if file.is_file() and file.stat().st_size == 0:
        return None
    if not file.is_file() or (older := reader.identify(file, settings)) is None:
        return "is not a backup of relay's"
    if older.device and settings.table.party(older.device).name != settings.here:
        return f"is a backup of {older.device}"
    return (
        "holds secrets that a backup without --secrets lacks"
        if older.secrets and not secrets
        else None
    )


class Restore(Request):
    file: Path
    force: bool = False


class Restored(Result):
    """`made_at` is None for a copy of the database. `kept` holds whatever was replaced."""

    made_at: datetime | None
    kept: Path | None


@operation("backups.restore")
def restore(context: Context, request: Restore) -> Restored:
    """Check a backup or a daily copy, and put it in place of the present state."""
    source = context.locate(request.file)
    if not source.exists():
        raise RelayError(f"there is no file at {source}. Name one that `relay backup` wrote.")
    manifest, kept = restorer.restore(context.rt, source, force=request.force, warn=context.warn)
    return Restored(made_at=moment(manifest.made_at) if manifest else None, kept=kept)
