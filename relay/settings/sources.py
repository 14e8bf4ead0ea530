"""The four places that settings come from, read as people really save them."""

import io
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream

from relay.errors import RelayError, SettingsError
from relay.protocol.encoding import decode_saved
from relay.settings.paths import Paths

ENVIRONMENT = "the environment"
LARGEST_FILE = 1 << 20

_OURS = re.compile(r"^\W*(?:\w+\s+)?((?:TELEGRAM|RELAY|WHOOING|CLAW)_\w+)", re.MULTILINE)
_REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_PADDING = " \t\r\n\xa0\u3000\u200b\u200c\u200d\u2060\ufeff"


@dataclass(frozen=True)
class Variable:
    """A variable's value, and the file (or the environment) that gave it."""

    name: str
    value: str = field(repr=False)
    origin: str

    def __str__(self) -> str:
        return f"{self.name} (from {self.origin})"


@dataclass(frozen=True)
class Layer:
    """One source: variables, or the tables of a TOML file."""

    origin: str
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    tables: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Sources:
    """The layers, highest first, and the files that they were or would be read from."""

    paths: Paths
    layers: tuple[Layer, ...]
    files: tuple[Path, ...]

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "Sources":
        paths = Paths.of(environ)
        upper = (
            Layer(ENVIRONMENT, dict(environ)),
            Layer(str(paths.env_file), read_env_file(paths.env_file)),
            Layer(str(paths.toml), tables=read_toml(paths.toml)),
        )
        shared = paths.plugin_env_file
        for layer in upper:
            if named := layer.variables.get("RELAY_ENV_FILE") or layer.tables.get("env_file"):
                shared = paths.resolve(Path(str(named)))
                if not shared.exists():
                    raise SettingsError(
                        f"env_file (from {layer.origin}) names {shared}, which does not exist. "
                        "Correct the path."
                    )
                break
        lowest = Layer(str(shared), read_env_file(shared))
        return cls(paths, (*upper, lowest), (paths.env_file, paths.toml, shared))

    def variable(self, name: str) -> Variable | None:
        """Return the highest value of a variable. An empty one counts as not set."""
        for layer in self.layers:
            if value := layer.variables.get(name, "").strip(_PADDING):
                return Variable(name, value, layer.origin)
        return None


def read_env_file(path: Path) -> dict[str, str]:
    """Read a file of `KEY=value` lines. A broken line matters only if it is about relay."""
    variables: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(read_settings_text(path))):
        text, value = binding.original.string, binding.value
        # A quote that is never closed swallows the lines below it, ours among them.
        suspect = text if binding.error or value is None else value.partition("\n")[2]
        uncommented = re.sub(r"(?m)^\s*#.*", "", suspect)
        if ours := _OURS.search(uncommented):
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise SettingsError(
                f"{path}, line {line}: {ours[1]} cannot be read. "
                "Write it as NAME=value, and close every quote."
            )
        if binding.key and value is not None:
            reference = _REFERENCE.fullmatch(value)
            known = variables.get(reference[1] or reference[2]) if reference else None
            variables[binding.key.strip(_PADDING)] = value if known is None else known
    return variables


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file however it was saved. A missing one is empty."""
    text = read_settings_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        hint = "Correct that line."
        if text.lstrip().startswith("```"):
            hint = "Remove the ``` lines that came with the paste."
        elif re.search("[“”‘’]", text):
            hint = "The file has curly quotes; TOML needs straight ones."
        elif re.search("[\xa0\u3000]", text):
            hint = "The file has non-breaking or full-width spaces; TOML needs plain ones."
        raise SettingsError(f"{path} is not valid TOML: {cause}. {hint}") from None


def read_settings_text(path: Path) -> str:
    """Return a file's text with Unix line ends. A missing one is empty."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise SettingsError(
            f"{path} cannot be read: {error.strerror}. Check that it is a file that you may read."
        ) from None
    if len(data) > LARGEST_FILE:
        raise SettingsError(f"{path} is over 1 MiB, so it is not a settings file. Move it away.")
    try:
        # A comment in a Western encoding must not make the file unreadable.
        text = decode_saved(data, str(path), "cp1252")
    except RelayError as error:
        raise SettingsError(str(error)) from None
    return re.sub(r"\r+\n?", "\n", text)
