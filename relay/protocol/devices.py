"""Devices, and the many ways in which a person spells their names."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from relay.errors import RelayError, SettingsError, did_you_mean


@dataclass(frozen=True)
class Device:
    """One machine. `url` is where its daemon takes parcels directly, if it can be reached."""

    name: str
    emoji: str
    aliases: tuple[str, ...] = ()
    url: str | None = None


BUILT_IN = (
    Device("macbook", "🍎", ("mac", "본진")),
    Device("wsl", "🪟"),
    Device("macmini", "🏭", ("mini",)),
)

# The person, as the sender of what they type in the chat. No device may take this name.
OWNER = Device("owner", "👤")


def fold(name: str) -> str:
    """Reduce a name to what matters: not its case, its Unicode form or an emoji's style mark."""
    return unicodedata.normalize("NFC", name).strip().casefold().replace("\ufe0f", "")


class Devices:
    """The device table, searchable by name, alias or emoji."""

    def __init__(self, devices: Iterable[Device] = BUILT_IN) -> None:
        self._devices = {device.name: device for device in devices}
        self._spellings: dict[str, Device] = {}
        for device in (OWNER, *self):
            for spelling in (device.name, device.emoji, *device.aliases):
                other = self._spellings.setdefault(fold(spelling), device)
                if other is not device:
                    raise SettingsError(
                        f"'{spelling}' would mean both {other.name} and {device.name}. "
                        f"Change it under [devices.{device.name}] in relay.toml."
                    )

    def __iter__(self) -> Iterator[Device]:
        return iter(self._devices.values())

    def __contains__(self, name: object) -> bool:
        return name in self._devices

    def find(self, spelling: str, *, or_owner: bool = False) -> Device:
        """Return the device that `spelling` means, or raise an error that lists the known ones."""
        device = self._spellings.get(fold(spelling))
        if device is None or (device is OWNER and not or_owner):
            raise RelayError(
                f"no device is named {spelling[:40]!r}."
                f"{did_you_mean(fold(spelling), self._devices)} Known: {', '.join(self._devices)}."
            )
        return device

    def party(self, name: str) -> Device:
        """Return whoever a stored message names: a device, the owner, or one since removed."""
        return OWNER if name == OWNER.name else self._devices.get(name, Device(name, name))
