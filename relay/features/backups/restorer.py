"""Putting a backup in place. It is unpacked and prepared aside, and nothing is ever deleted."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import tomlkit

from relay.errors import RelayError, SettingsError, StoreError
from relay.features.backups import reader
from relay.features.backups.model import Manifest, is_token, stored_in
from relay.features.setup.api import SettingsDraft
from relay.protocol.credentials import MARK
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.settings.paths import Paths
from relay.settings.sources import Sources, read_env_file, read_settings_text, read_toml
from relay.settings.tables import get, put
from relay.store.copies import Superseded, replaced_folder
from relay.store.database import Database
from relay.store.files import make_private_folder, real_path, write_atomically
from relay.store.locks import FileLock


def restore(
    rt: Runtime, source: Path, *, force: bool, warn: Callable[[str], None]
) -> tuple[Manifest | None, Path | None]:
    """Return the backup's manifest, and the folder that keeps whatever was replaced."""
    paths, lock = rt.paths, FileLock(rt.paths.daemon_lock)
    make_private_folder(paths.state)
    if not lock.acquire(timeout=1):
        raise RelayError(
            "the daemon is running. Stop it with `relay service stop`, or with Ctrl-C if you ran "
            "`relay daemon`, and try again."
        )
    try:
        remove_leftovers(rt, age=0)
        with tempfile.TemporaryDirectory(prefix=".restore-", dir=paths.state) as scratch:
            staged = Runtime(rt.features, {"HOME": scratch, "RELAY_HOME": scratch})
            manifest = reader.unpack(source, staged.paths)
            if manifest and not force:
                _check_device(rt, manifest)
            staged.provide(Superseded(paths.database))
            _prepare(staged, source)
            kept = replaced_folder(paths.state)
            os.sync()
            if manifest:
                _carry_secrets_over(manifest, staged.paths.toml, paths.toml, warn)
            has_files = any(entry.is_dir() for entry in stored_in(staged.paths))
            _swap_state(staged.paths, paths, kept / "state", whole=bool(manifest) or has_files)
            _swap_config(staged.paths.config, paths.config, kept / "config")
            if manifest:
                _add_missing_variables(rt, manifest)
            os.sync()
    finally:
        lock.release()
    try:
        rt.load_settings(rt.environ)
    except SettingsError as error:
        warn(str(error))
    return manifest, kept if kept.exists() else None


def remove_leftovers(rt: Runtime, age: float = DAY) -> None:
    """Remove the scratch folders of restores that were killed, and of 0.1.0's backups."""
    for folder in (*rt.paths.state.glob(".restore-*"), *rt.paths.state.glob(".backup-*")):
        if time.time() - folder.stat().st_mtime >= age:
            shutil.rmtree(folder)


def _check_device(rt: Runtime, manifest: Manifest) -> None:
    with suppress(SettingsError):
        here, theirs = rt.settings.here, manifest.device
        if here and theirs and rt.settings.table.party(theirs).name != here:
            raise RelayError(
                f"this is a backup of {theirs}, and this machine is {here}. Nothing was changed. "
                f"If it is to take {theirs}'s place, use --force."
            )


def _prepare(staged: Runtime, source: Path) -> None:
    with closing(staged):
        try:
            Database(staged.paths.database, keeps_copy=False).close()
            db = staged.db
        except StoreError as error:
            fault = str(error).replace(str(staged.paths.database), "its database")
            raise reader.Unusable(source, fault.removesuffix(" Nothing was changed.")) from None
        with db.transaction():
            for step in staged.gather(lambda feature: feature.after_restore):
                step(staged)


def _swap_state(staged: Paths, paths: Paths, kept: Path, *, whole: bool) -> None:
    """A copy of the database replaces only that. Tokens stay unless the backup has its own."""
    for entry in stored_in(paths):
        stays = is_token(entry) and not (staged.state / entry.name).exists()
        if (whole and not stays) or entry.name.startswith(paths.database.name):
            make_private_folder(kept)
            entry.rename(kept / entry.name)
    for entry in stored_in(staged):
        entry.rename(paths.state / entry.name)


def _swap_config(staged: Path, config: Path, kept: Path) -> None:
    for path in filter(Path.is_file, staged.rglob("*")):
        name, content = path.relative_to(staged), path.read_bytes()
        # A settings file is often a link into a folder of dotfiles, and must stay one.
        target = real_path(config / name)
        if target.exists():
            # The record of what is installed in the agents' settings must stay true to them.
            if target.read_bytes() == content or name.match("installed-*.json"):
                continue
            make_private_folder((kept / name).parent)
            shutil.copy2(target, kept / name)
        make_private_folder(config)
        make_private_folder(target.parent)
        write_atomically(target, content, mode=path.stat().st_mode & 0o700)


def _carry_secrets_over(
    manifest: Manifest, restored: Path, present: Path, warn: Callable[[str], None]
) -> None:
    """Give a relay.toml that was saved without its secrets those of the one that it replaces."""
    if not restored.exists():
        return
    document, known = tomlkit.parse(read_settings_text(restored)), {}
    with suppress(SettingsError):
        known = read_toml(present)
    for key in manifest.secret_keys:
        if (value := get(known, key)) is None:
            warn(f"{'.'.join(key)} is a secret that the backup lacks. Set it in {present} again.")
        else:
            put(document, key, value)
            restored.write_bytes(document.as_string().encode())
    text = document.as_string()
    if marks := [mark for mark in ("<secret>", "<token>", MARK) if mark in text]:
        warn(f"{present} has {' or '.join(marks)} where a secret was. Put those back.")


def _add_missing_variables(rt: Runtime, manifest: Manifest) -> None:
    """A token that a file still has is left alone, since it may be newer than the backup."""
    present: dict[str, str] = {}
    with suppress(SettingsError):
        present = read_env_file(rt.paths.env_file)
        present = read_env_file(Sources.read(rt.environ).files[-1]) | present
    missing = {name: value for name, value in manifest.variables.items() if not present.get(name)}
    SettingsDraft(variables=missing).save(rt.paths, lambda _: None)
