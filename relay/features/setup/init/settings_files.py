"""Writing the settings. Lines that were there before stay as they were."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from relay.errors import SettingsError
from relay.protocol.encoding import decode_saved
from relay.settings.sources import read_toml
from relay.store.files import make_private_folder, real_path, write_atomically

Value = str | int | bool
ENV_HEADING = b"# Written by `relay init`, which may add to it. Keep it private.\n"
_TOML_HEADING = "# `relay config` shows every setting, and where it came from.\n"


def may_add_to(env_file: Path) -> bool:
    """Whether the file is absent, or is the one that an earlier `relay init` wrote."""
    return not env_file.exists() or env_file.read_bytes().startswith(ENV_HEADING)


def add_variables(env_file: Path, variables: Mapping[str, str]) -> None:
    before = env_file.read_bytes() if env_file.exists() else ENV_HEADING
    lines = "".join(f"{name}={_env_value(value)}\n" for name, value in variables.items())
    _write(env_file, before.rstrip(b"\n") + b"\n" + lines.encode())


def replaced_keys(toml: Path, wanted: Mapping[str, Value]) -> list[str]:
    """Describe each value in the file that `wanted` would change."""
    present = read_toml(toml)
    return [
        f"{key} = {_toml_value(present[key])} with {_toml_value(value)}"
        for key, value in wanted.items()
        if present.get(key, value) != value
    ]


def with_keys(toml: Path, wanted: Mapping[str, Value]) -> bytes | None:
    """Return the file with these top-level keys set, or None if it already has them."""
    present = read_toml(toml)
    changed = {key: value for key, value in wanted.items() if present.get(key) != value}
    if not changed:
        return None
    text = decode_saved(toml.read_bytes(), str(toml)) if toml.exists() else ""
    text, added = re.sub(r"\r+\n?", "\n", text), "" if text else _TOML_HEADING
    for key, value in changed.items():
        line = f"{key} = {_toml_value(value)}"
        if key not in present:
            added += line + "\n"
        elif old := re.search(rf"""(?m)^[ \t]*["']?{key}["']?[ \t]*=.*""", text):
            text = text[: old.start()] + line + text[old.end() :]
    try:
        if tomllib.loads(added + text) == present | changed:
            return (added + text).encode()
    except ValueError:
        pass
    raise SettingsError(
        f"{toml} is laid out in a way that relay cannot safely change. Set "
        f"{', '.join(f'{key} = {_toml_value(value)}' for key, value in changed.items())} there."
    )


def save_toml(toml: Path, content: bytes, *, keep_copy: bool) -> Path | None:
    """Write the file, and return the copy of the old one if one was to be kept."""
    copy = toml.with_name(f"{toml.name}.bak") if keep_copy else None
    if copy is not None:
        _write(copy, toml.read_bytes())
    _write(toml, content)
    return copy


def _write(path: Path, content: bytes) -> None:
    make_private_folder(path.parent)
    # A settings file is often a link into a folder of dotfiles, and must stay one.
    write_atomically(real_path(path), content)


def _toml_value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _env_value(value: str) -> str:
    if re.fullmatch(r"[\w:/.@+=-]+", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
