"""Adding a device to this machine's settings, and removing one."""

import re
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any

from relay.errors import RelayError, SettingsError
from relay.features.setup.dialogue import Dialogue
from relay.features.setup.settings_files import SettingsDraft
from relay.features.setup.tokens import gather_bot
from relay.protocol.devices import BUILT_IN, NAME_PATTERN, Device, fold
from relay.runtime import Runtime
from relay.settings.model import Settings, mask_tokens
from relay.settings.routing import token_variable

_EMOJI = "🐧🦊🐙🦉🐢🐳🐝🦀🐼🐯🦄🐸🌵🍋🍇🍄🌙🪐🔥🌊🚀🚲🎈🎲🧭🔭🧊🥧🎹🧩🌻🥝"


def tables_for(settings: Settings, name: str, emoji: str | None = None) -> dict[str, Any]:
    """Return what relay.toml must gain for a device of this name to exist."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise RelayError(
            f"{mask_tokens(name)[:40]!r} cannot be a device's name. Use up to 32 ASCII letters, "
            "digits and underscores, starting with a letter."
        )
    key = _key_of(settings, name)
    given, changes = settings.devices.get(key), dict[str, Any]()
    if given and given.removed:
        changes["removed"] = False
    has_emoji = (given and given.emoji) or any(device.name == name for device in BUILT_IN)
    if emoji or not has_emoji:
        changes["emoji"] = emoji or _free_emoji(settings, name)
    return {"devices": {key: changes}} if changes else {}


def add(rt: Runtime, name: str, emoji: str | None, dialogue: Dialogue) -> tuple[Device, list[Path]]:
    """Return the device and the files that were written. Its token is proved first."""
    known = rt.settings.table.get(name)
    name = known.name if known and known in rt.settings.table.in_use else fold(name)
    draft = SettingsDraft(tables_for(rt.settings, name, emoji))
    with closing(Runtime(rt.features, rt.environ)) as trying:
        trying.adopt(settings := draft.tried(rt, "the new device"))
        bot = gather_bot(trying, name, dialogue)
    if bot.source.origin not in map(str, settings.sources.files):
        draft.variables[token_variable(name)] = bot.token
    return settings.table.find(name), draft.save(rt.paths, dialogue.tell)


def remove(rt: Runtime, spelling: str, dialogue: Dialogue) -> tuple[Device, list[Path]]:
    """Mark a device as removed. Its token may be in a file that is not relay's to edit."""
    device = rt.settings.table.find(spelling)
    if device.name == rt.settings.here:
        raise RelayError(
            f"this machine is {device.name}. Run this on the others, and "
            "`relay service uninstall` here."
        )
    draft = SettingsDraft({"devices": {_key_of(rt.settings, device.name): {"removed": True}}})
    try:
        draft.tried(rt, "the removal")
    except SettingsError as error:
        setting = str(error).partition(": ")[0]
        raise SettingsError(
            f"{device.name} was not removed, since {setting} still names it. Change that first."
        ) from None
    return device, draft.save(rt.paths, dialogue.tell)


def _key_of(settings: Settings, name: str) -> str:
    """Return the name as relay.toml already spells it."""
    return next((key for key in settings.devices if key.lower() == name), name)


def _free_emoji(settings: Settings, name: str) -> str:
    """Start from the name, so that machines which are set up apart pick the same one."""
    start = zlib.crc32(name.encode()) % len(_EMOJI)
    for emoji in _EMOJI[start:] + _EMOJI[:start]:
        if settings.table.get(emoji) is None:
            return emoji
    raise RelayError("relay has no free emoji left. Give one with --emoji.")
