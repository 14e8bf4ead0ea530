"""Making a backup while the daemon runs."""

import gzip
import io
import os
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import tomlkit

from relay import __version__
from relay.errors import RelayError
from relay.features.backups.model import FORMAT, MANIFEST, Manifest, is_token, stored_in
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.sources import LARGEST_FILE, read_settings_text
from relay.settings.tables import Key, get, leaves
from relay.store import copies
from relay.store.failures import explained
from relay.store.files import sync, sync_folder

_TRIES = 10
_OUR_VARIABLE = re.compile(r"TELEGRAM_(BOT_TOKEN_|CHAT_ID)\w*|(RELAY|WHOOING|CLAW)_\w+")
# These are only ever added to or rebuilt, so a change during the backup does it no harm.
_MAY_CHANGE = ("files", "pending")


def write_backup(rt: Runtime, target: Path, *, secrets: bool, warn: Callable[[str], None]) -> None:
    """The file appears whole, in place of any older one, or not at all."""
    settings, unfinished = rt.settings, target.with_name(f".{new_id()}.tmp")
    rt.db.verify()
    config, secret_keys = _config_files(settings, secrets, warn)
    manifest = Manifest(
        format=FORMAT,
        version=__version__,
        device=settings.here,
        made_at=rt.now(),
        variables=_variables(settings, secrets),
        secret_keys=secret_keys,
    )
    try:
        with (
            open(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file,
            tempfile.TemporaryDirectory(prefix=".backup-", dir=rt.paths.state) as scratch,
        ):
            state = _freeze_state(rt, Path(scratch), secrets)
            with (
                gzip.GzipFile("", "wb", 3, file) as packed,
                tarfile.open(fileobj=packed, mode="w", dereference=True) as archive,
            ):
                _add_bytes(archive, MANIFEST, manifest.model_dump_json().encode(), 0o600)
                for path, content in config.items():
                    name = f"config/{path.relative_to(rt.paths.config)}"
                    _add_bytes(archive, name, content, path.stat().st_mode)
                archive.add(state, "state")
            file.flush()
            sync(file.fileno())
        unfinished.replace(target)
        sync_folder(target.parent)
    finally:
        unfinished.unlink(missing_ok=True)


def _freeze_state(rt: Runtime, scratch: Path, secrets: bool) -> Path:
    """Link the files and copy the database, again if any file changed in between.

    A letter that is booked and moved meanwhile must not be saved as moved, yet not booked.
    """
    state, database = rt.paths.state, rt.paths.database

    def entries(may_change: bool) -> list[Path]:
        return [
            entry
            for entry in stored_in(rt.paths)
            if not entry.name.startswith(database.name)
            and (secrets or not is_token(entry))
            and (entry.name in _MAY_CHANGE) == may_change
        ]

    for attempt in range(_TRIES):
        (frozen := scratch / str(attempt)).mkdir()
        before = dict(_stamps(entries(False)))
        _link(before, state, frozen)
        with explained(database):
            copies.snapshot(database, frozen / database.name)
        if dict(_stamps(entries(False))) == before:
            _link(dict(_stamps(entries(True))), state, frozen)
            return frozen
    raise RelayError("the inboxes or the board never stopped changing. Try again in a moment.")


def _stamps(entries: Iterable[Path]) -> Iterator[tuple[Path, tuple[int, int]]]:
    """Yield every ordinary file under these, with what would show a change to it."""
    for entry in entries:
        for path in (entry, *entry.rglob("*")):
            with suppress(FileNotFoundError):
                if path.is_file() and not path.is_symlink():
                    found = path.stat()
                    yield path, (found.st_ino, found.st_mtime_ns)


def _link(files: Iterable[Path], source: Path, target: Path) -> None:
    for path in files:
        link = target / path.relative_to(source)
        link.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            link.hardlink_to(path)


def _config_files(
    settings: Settings, secrets: bool, warn: Callable[[str], None]
) -> tuple[dict[Path, bytes], list[Key]]:
    """Return the content of each settings file, and the secret keys taken out of relay.toml."""
    paths, found, secret_keys = settings.paths, {}, list[Key]()
    for path in filter(Path.is_file, sorted(paths.config.rglob("*"))):
        if ".git" in path.parts[len(paths.config.parts) :]:
            continue
        if path.stat().st_size > LARGEST_FILE:
            warn(f"{path} is left out, since it is over 1 MiB.")
        elif secrets:
            found[path] = path.read_bytes()
        elif path == paths.toml:
            found[path], secret_keys = _without_secrets(settings)
        elif path not in settings.sources.files:
            text = path.read_bytes().replace(b"\0", b"").decode(errors="replace")
            if path.name.endswith(".env") or settings.redact(text) != text:
                warn(f"{path} is left out, since it may hold a secret. --secrets includes it.")
            else:
                found[path] = path.read_bytes()
    return found, secret_keys


def _without_secrets(settings: Settings) -> tuple[bytes, list[Key]]:
    document = tomlkit.parse(read_settings_text(settings.paths.toml))
    keys = [key for key, _ in leaves(document.unwrap()) if settings.is_secret(key)]
    for key in keys:
        del get(document, key[:-1])[key[-1]]
    return settings.redact(document.as_string()).encode(), keys


def _variables(settings: Settings, secrets: bool) -> dict[str, str]:
    found: dict[str, str] = {}
    for layer in reversed(settings.sources.layers[1:]):
        found |= {n: v for n, v in layer.variables.items() if v and _OUR_VARIABLE.fullmatch(n)}
    return {
        name: value
        for name, value in found.items()
        if secrets or not (settings.is_secret(name) or settings.redact(value) != value)
    }


def _add_bytes(archive: tarfile.TarFile, name: str, content: bytes, mode: int) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = len(content), mode & 0o700
    archive.addfile(member, io.BytesIO(content))
