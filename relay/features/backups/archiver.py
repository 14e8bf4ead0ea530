"""Making a backup, while the daemon runs or not.

It writes nothing in the state folder, whose disk may be full, and does not migrate the database.
"""

import gzip
import io
import re
import shutil
import tarfile
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

import apsw
import tomlkit

from relay import __version__
from relay.errors import RelayError, StoreError
from relay.features.backups.model import FORMAT, MANIFEST, Manifest, is_token, stored_in
from relay.protocol.ids import new_id
from relay.settings.model import Settings
from relay.settings.paths import Paths
from relay.settings.sources import LARGEST_FILE, read_settings_text
from relay.settings.tables import Key, get, leaves
from relay.store import copies
from relay.store.failures import explained, way_back
from relay.store.files import sync, sync_folder
from relay.store.locks import FileLock, prune_locks

_TRIES = 10
_UNFINISHED = ".relay-backup-"
_OUR_VARIABLE = re.compile(r"TELEGRAM_(BOT_TOKEN_|CHAT_ID)\w*|(RELAY|WHOOING|CLAW)_\w+")
# These are append-only or can be rebuilt, so they may change during a backup.
_MAY_CHANGE = ("files", "pending")
MARK = "<secret>"
# A shorter secret may be an ordinary word, and masking that would spoil the data.
_SHORTEST = 16
# Version 0.1.0 stored this with each agent.
_CLAUDE_TOKENS = "SELECT record ->> '$.seat.contact.CLAUDE_CODE_MESSAGING_TOKEN' FROM agents"
_TEXT_COLUMNS = """
    SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%' AND c.type = 'TEXT'"""


def write_backup(
    settings: Settings, target: Path, *, secrets: bool, warn: Callable[[str], None]
) -> None:
    """The file appears whole, in place of any older one, or not at all."""
    config, secret_keys = _config_files(settings, secrets, warn)
    manifest = Manifest(
        format=FORMAT,
        version=__version__,
        device=settings.here,
        made_at=time.time(),
        secrets=secrets,
        variables=_variables(settings, secrets),
        secret_keys=secret_keys,
    )
    for _ in range(_TRIES):
        # A file with no name leaves nothing behind when its process is killed.
        with tempfile.TemporaryFile(dir=target.parent) as file:
            if _pack(settings, manifest, config, file):
                _publish(file, target)
                return
    raise RelayError("the inboxes or the board never stopped changing. Try again in a moment.")


def _pack(
    settings: Settings, manifest: Manifest, config: dict[Path, bytes], file: IO[bytes]
) -> bool:
    """Return False if a file changed around the moment when the database was copied.

    A letter that is booked and moved meanwhile must not be saved as moved, yet not booked.
    """
    paths = settings.paths
    with (
        gzip.GzipFile("", "wb", 3, file) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
        closing(apsw.Connection(":memory:")) as database,
    ):

        def add(name: str, content: bytes, mode: int = 0o600, modified: float = 0) -> None:
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.mtime = len(content), mode & 0o700, modified
            archive.addfile(member, io.BytesIO(content))

        def add_stored(path: Path) -> None:
            with suppress(FileNotFoundError):
                found, content = path.stat(), scrub(path.read_bytes(), hidden)
                add(
                    f"state/{path.relative_to(paths.state)}", content, found.st_mode, found.st_mtime
                )

        before = _stamps(paths, may_change=False)
        _copy_database(paths.database, database)
        hidden = [] if manifest.secrets else known_secrets(settings, database)
        add(MANIFEST, scrub(manifest.model_dump_json().encode(), hidden))
        for path, content in config.items():
            name = f"config/{path.relative_to(paths.config)}"
            add(name, scrub(content, hidden), path.stat().st_mode)
        for path in before:
            if manifest.secrets or not (path.parent == paths.state and is_token(path)):
                add_stored(path)
        if _stamps(paths, may_change=False) != before:
            return False
        for path in _stamps(paths, may_change=True):
            add_stored(path)
        scrub_database(database, hidden)
        # Free pages still hold what was deleted or replaced.
        database.execute("PRAGMA temp_store = MEMORY; VACUUM")
        add(f"state/{paths.database.name}", database.serialize("main"))
    return True


def _copy_database(path: Path, copy: apsw.Connection) -> None:
    with explained(path):
        with copies.reading(path) as source, copy.backup("main", source, "main") as backup:
            backup.step()
        if (verdict := copy.pragma("integrity_check", 1)) != "ok":
            raise StoreError(f"{path} is damaged: {verdict.splitlines()[-1]}. {way_back(path)}")


def _stamps(paths: Paths, *, may_change: bool) -> dict[Path, tuple[int, int]]:
    """Return the ordinary files that hold data, each with what would show a change to it."""
    stamps = {}
    for entry in stored_in(paths):
        is_database = entry.name.startswith(paths.database.name)
        if not is_database and (entry.name in _MAY_CHANGE) == may_change:
            for path in (entry, *sorted(entry.rglob("*"))):
                with suppress(FileNotFoundError):
                    if path.is_file() and not path.is_symlink():
                        found = path.stat()
                        stamps[path] = found.st_ino, found.st_mtime_ns
    return stamps


def _publish(file: IO[bytes], target: Path) -> None:
    """Write under a lock, so that the next backup can recognise a killed one's leftovers."""
    prune_locks(target.parent, f"{_UNFINISHED}*")
    with FileLock(target.with_name(_UNFINISHED + new_id())) as lock:
        with lock.path.open("r+b") as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
            copy.flush()
            sync(copy.fileno())
        lock.path.replace(target)
    sync_folder(target.parent)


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


def known_secrets(settings: Settings, database: apsw.Connection) -> list[str]:
    """Return those of the settings, the generated tokens and Claude Code's, longest first."""
    generated = filter(is_token, stored_in(settings.paths))
    found = {*settings.secrets, *(file.read_text(errors="replace").strip() for file in generated)}
    with suppress(apsw.SQLError):
        found |= {token for (token,) in database.execute(_CLAUDE_TOKENS) if token}
    return sorted((each for each in found if len(each) >= _SHORTEST), key=len, reverse=True)


def scrub_database(copy: apsw.Connection, secrets: list[str]) -> None:
    # Triggers keep notifications and the ledger's entries from being edited.
    copy.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    for table, column in copy.execute(_TEXT_COLUMNS).fetchall():
        copy.executemany(
            f'UPDATE OR REPLACE "{table}" SET "{column}" = replace("{column}", ?1, ?2)'
            f' WHERE instr("{column}", ?1)',
            [(secret, MARK) for secret in secrets],
        )


def scrub(content: bytes, secrets: list[str]) -> bytes:
    for secret in secrets:
        content = content.replace(secret.encode(errors="replace"), MARK.encode())
    return content
