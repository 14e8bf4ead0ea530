"""Settings of the board."""

from collections.abc import Iterator
from pathlib import Path

from relay.settings.fields import NamedDevice, Section, Sections, SettingsPath


class BoardSettings(Section):
    dir: SettingsPath | None = None
    home: str | None = None


class BoardSections(Sections):
    board: BoardSettings = BoardSettings()

    def named_devices(self) -> Iterator[NamedDevice]:
        yield ("board", "home"), self.board.home

    def named_data(self) -> list[Path | None]:
        return [self.board.dir]
