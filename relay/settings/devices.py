"""The device table: the built-in devices, with the changes and additions of `[devices.NAME]`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import StringConstraints

from relay.errors import SettingsError
from relay.protocol.devices import BUILT_IN, NAME_PATTERN, Device, Devices, fold
from relay.settings.fields import Section, Url

# What may stand in a header without breaking it.
Spelling = Annotated[str, StringConstraints(pattern=r"^[^\[\]→\s]{1,32}$")]
_BUILT_IN = {device.name: device for device in BUILT_IN}
TOKEN_PREFIX = "TELEGRAM_BOT_TOKEN_"


class DeviceSettings(Section):
    emoji: Spelling | None = None
    aliases: list[Spelling] | None = None
    url: Url | None = None
    removed: bool = False
    always_on: bool = False


def build_table(
    given: Mapping[str, DeviceSettings],
    token_of: Callable[[str], str | None],
    origin_of: Callable[[str], str],
) -> Devices:
    removed = {key.lower() for key, changes in given.items() if changes.removed}
    table = {name: device for name, device in _BUILT_IN.items() if name not in removed}
    for key, changes in given.items():
        if (name := key.lower()) in removed:
            continue
        known = table.get(name)
        emoji = changes.emoji or (known.emoji if known else None)
        if not re.fullmatch(NAME_PATTERN, name) or emoji is None:
            raise SettingsError(
                f"[devices.{key}] (from {origin_of(key)}): a new device needs an "
                "emoji, and a name made of ASCII letters, digits and underscores."
            )
        aliases = known.aliases if known and changes.aliases is None else changes.aliases or ()
        table[name] = Device(name, emoji, tuple(aliases), changes.url)

    tokens = {name: token_of(name) for name in table}
    unused = {name for name in table.keys() & _BUILT_IN if not tokens[name]}
    for name in _BUILT_IN.keys() & table:
        # A device that has its name as an alias, and no other bot, is that device renamed.
        heir = next((each for each in table.values() if name in map(fold, each.aliases)), None)
        if heir and (name in unused or tokens[heir.name] in (tokens[name], None)):
            del table[name]
    claimed = {spelling for name in table.keys() - unused for spelling in table[name].spellings}
    for name in unused & table.keys():
        table[name] = _without(table[name], claimed)
    # Before `relay init` has set any token, every built-in device is worth naming.
    return Devices(table.values(), unused if table.keys() - unused else (), removed)


def _without(device: Device, claimed: set[str]) -> Device:
    """Return a built-in device that has given up its emoji or aliases to the devices in use."""
    emoji = device.name if fold(device.emoji) in claimed else device.emoji
    aliases = tuple(alias for alias in device.aliases if fold(alias) not in claimed)
    return replace(device, emoji=emoji, aliases=aliases)
