"""Making a backup, and restoring one."""

from datetime import datetime
from pathlib import Path

from relay.errors import RelayError
from relay.features.backups import archiver, restorer
from relay.operations.context import Context
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.protocol.times import moment
from relay.store.files import real_path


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
    if not target.parent.is_dir() or (target.exists() and not _is_gzip(target)):
        raise RelayError(
            f"{target} must be a new file in a folder that exists, or an older backup. "
            "Name another, such as relay-backup.tar.gz."
        )
    if target.is_relative_to(state) or target.is_relative_to(real_path(rt.paths.config)):
        raise RelayError(f"{target} is inside what it would save. Put it somewhere else.")
    archiver.write_backup(rt, target, secrets=request.secrets, warn=context.warn)
    named = (
        settings.inbox.root,
        settings.inbox.state_file,
        settings.board.dir,
        settings.ledger.reports,
    )
    linked = [entry for entry in rt.paths.state.iterdir() if entry.is_symlink() and entry.is_dir()]
    elsewhere = [p for p in (*named, *linked) if p and not real_path(p).is_relative_to(state)]
    return Saved(file=target, size=target.stat().st_size, elsewhere=elsewhere)


def _is_gzip(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) in (b"\x1f\x8b", b"")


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
    if not source.is_file():
        raise RelayError(f"there is no file at {source}. Name one that `relay backup` wrote.")
    manifest, kept = restorer.restore(context.rt, source, force=request.force, warn=context.warn)
    return Restored(made_at=moment(manifest.made_at) if manifest else None, kept=kept)
