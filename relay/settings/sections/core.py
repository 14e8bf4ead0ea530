"""Settings of devices, the mailbox and the board."""

from typing import Annotated

from pydantic import Field, StringConstraints

from relay.settings.fields import Seconds, Section, SettingsPath, Url

# What may stand in a header without breaking it.
Spelling = Annotated[str, StringConstraints(pattern=r"^[^\[\]→\s]{1,32}$")]


class DeviceSettings(Section):
    emoji: Spelling | None = None
    aliases: list[Spelling] | None = None
    url: Url | None = None
    removed: bool = False
    always_on: bool = False


class MailboxSettings(Section):
    read_seconds: Annotated[Seconds, Field(ge=0.1, le=600)] = 5
    check_seconds: Annotated[Seconds, Field(ge=0.1, le=3600)] = 30


class BoardSettings(Section):
    dir: SettingsPath | None = None
    home: str | None = None
