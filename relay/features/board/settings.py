"""Settings of the board."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from relay.settings.fields import NamedDevice, Section, Sections, SettingsPath
from relay.settings.model import Settings
from relay.store.files import synced_folder

if TYPE_CHECKING:
    from relay.runtime import Runtime


class BoardSettings(Section):
    dir: SettingsPath | None = None
    home: str | None = None


class BoardSections(Sections):
    board: BoardSettings = BoardSettings()

    def named_devices(self) -> Iterator[NamedDevice]:
        yield ("board", "home"), self.board.home

    def named_data(self) -> list[Path | None]:
        return [self.board.dir]


def home_of(settings: Settings) -> str | None:
    named = BoardSections.of(settings).board.home
    return settings.device_named(named, "board", "home") if named else None


def own_folder(rt: "Runtime") -> Path:
    """Return the folder of the board that this device's settings select."""
    if variable := rt.settings.variable("MEMORYBOX"):
        return rt.paths.resolve(Path(variable.value))
    return BoardSections.of(rt.settings).board.dir or rt.paths.state / "memorybox"


def is_kept_here(rt: "Runtime") -> bool:
    """Whether this is the one device that gives that board's items out by role."""
    home = home_of(rt.settings)
    return home == rt.settings.here if home else not synced_folder(own_folder(rt))
