"""Changing the settings files. The user's comments, and every other line, stay as they were."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.paths import Paths
from relay.settings.sources import Layer, read_settings_text, read_toml
from relay.settings.tables import Key, get, leaves, put
from relay.store.files import make_private_folder, real_path, write_atomically

ENV_HEADING = "# Written by `relay init`, which may add to it. Keep it private.\n"
_TOML_HEADING = "# `relay config` shows every setting, and where it came from.\n"


@dataclass
class SettingsDraft:
    """What is to be written: tables of relay.toml, and variables for relay's own env file."""

    tables: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    def tried(self, rt: Runtime, origin: str) -> Settings:
        """Return the settings as they would be, or raise what would be wrong with them."""
        tables = Layer(f"{origin}'s settings", tables=self.tables)
        return rt.load_settings(rt.environ, Layer(origin, self.variables), tables)

    def replaced(self, toml: Path) -> list[str]:
        """Describe each value in the file that saving would change."""
        present = read_toml(toml)
        return [
            f"{'.'.join(key)} = {_shown(old)} with {_shown(value)}"
            for key, value in leaves(self.tables)
            if (old := get(present, key)) not in (None, value)
        ]

    def save(
        self, paths: Paths, tell: Callable[[str], None], *, keep_copy: bool = False
    ) -> list[Path]:
        """Write what the files lack, and return those that were written."""
        present, written = read_toml(paths.toml), []
        changes = {key: new for key, new in leaves(self.tables) if get(present, key) != new}
        if self.variables:
            _add_variables(paths.env_file, self.variables)
            tell(f"Wrote {', '.join(self.variables)} to {paths.env_file}.")
            written.append(paths.env_file)
        if changes:
            kept = ""
            if keep_copy:
                _write(copy := paths.toml.with_suffix(".toml.bak"), paths.toml.read_bytes())
                kept = f" The old file is {copy}."
            _set_keys(paths.toml, changes)
            tell(f"Wrote {', '.join(map('.'.join, changes))} to {paths.toml}.{kept}")
            written.append(paths.toml)
        return written


def is_inits_own(env_file: Path) -> bool:
    """Whether the file is absent, or is one that relay wrote."""
    return not env_file.exists() or read_settings_text(env_file).startswith(ENV_HEADING)


def _add_variables(env_file: Path, variables: Mapping[str, str]) -> None:
    before = read_settings_text(env_file).rstrip("\n") or ENV_HEADING.rstrip("\n")
    lines = "".join(f"{name}={_env_value(value)}\n" for name, value in variables.items())
    _write(env_file, f"{before}\n{lines}".encode())


def _set_keys(toml: Path, changes: Mapping[Key, object]) -> None:
    document = tomlkit.parse(read_settings_text(toml) or _TOML_HEADING)
    for key, value in changes.items():
        put(document, key, value)
    _write(toml, document.as_string().encode())


def _write(path: Path, content: bytes) -> None:
    make_private_folder(path.parent)
    # A settings file is often a link into a folder of dotfiles, and must stay one.
    write_atomically(real_path(path), content)


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _env_value(value: str) -> str:
    if re.fullmatch(r"[\w:/.@+=-]+", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
