"""Settings of the agents' inboxes."""

from relay.settings.fields import Section, SettingsPath


class InboxSettings(Section):
    root: SettingsPath | None = None
    state_file: SettingsPath | None = None
    workspace: SettingsPath | None = None
    watch: bool | None = None
