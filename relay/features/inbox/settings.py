"""Settings of the agents' inboxes."""

from pathlib import Path

from relay.settings.fields import Section, Sections, SettingsPath
from relay.settings.model import Settings


class InboxSettings(Section):
    root: SettingsPath | None = None
    state_file: SettingsPath | None = None
    workspace: SettingsPath | None = None
    watch: bool | None = None


class InboxSections(Sections):
    inbox: InboxSettings = InboxSettings()

    def named_data(self) -> list[Path | None]:
        return [self.inbox.root, self.inbox.state_file]


def inbox_settings(settings: Settings) -> InboxSettings:
    return InboxSections.of(settings).inbox
