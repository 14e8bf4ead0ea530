"""Devices, and the many ways in which a person spells their names."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from relay.errors import RelayError, SettingsError, did_you_mean
from relay.protocol.language import phrase
from relay.protocol.text import normalized

NAME_PATTERN = "[a-z][a-z0-9_]{0,31}"


@dataclass(frozen=True)
class Device:
    """One machine. `url` is where its daemon takes parcels directly, if it can be reached."""

    name: str
    emoji: str
    aliases: tuple[str, ...] = ()
    url: str | None = None

    @property
    def spellings(self) -> list[str]:
        return [fold(spelling) for spelling in (self.name, self.emoji, *self.aliases)]


BUILT_IN = (
    Device("macbook", "🍎", ("mac", "본진")),
    Device("wsl", "🪟"),
    Device("macmini", "🏭", ("mini",)),
)

# The person, as the sender of what they type in the chat. No device may take this name.
OWNER = Device("owner", "👤")


def fold(name: str) -> str:
    """Reduce a name to what matters: not its case, its Unicode form or an emoji's style mark."""
    return normalized("NFC", name).strip().casefold().replace("\ufe0f", "")


class Devices:
    """The device table, searchable by name, alias or emoji.

    A built-in device that has no token is `unused`: it can be named, and is never listed.
    """

    def __init__(
        self,
        devices: Iterable[Device] = BUILT_IN,
        unused: Collection[str] = (),
        removed: Collection[str] = (),
    ) -> None:
        self._devices = {device.name: device for device in devices}
        self._removed = removed
        self.in_use = [device for device in self if device.name not in unused]
        self._spellings: dict[str, Device] = {}
        for device in (OWNER, *self):
            for spelling in device.spellings:
                other = self._spellings.setdefault(spelling, device)
                if other is not device:
                    raise SettingsError(
                        f"'{spelling}' would mean both {other.name} and {device.name}. "
                        f"Change it under [devices.{device.name}] in relay.toml."
                    )

    def __iter__(self) -> Iterator[Device]:
        return iter(self._devices.values())

    def __contains__(self, name: object) -> bool:
        return name in self._devices

    def get(self, spelling: str) -> Device | None:
        device = self._spellings.get(fold(spelling))
        return None if device is OWNER else device

    def find(self, spelling: str, *, or_owner: bool = False) -> Device:
        """Return the device that `spelling` means, or raise an error that lists the known ones."""
        folded = fold(spelling)
        device = self._spellings.get(folded)
        if device is not None and (or_owner or device is not OWNER):
            return device
        if folded in self._removed:
            raise RelayError(
                phrase("{name} was removed. `relay device add {name}` brings it back.", name=folded)
            )
        names = [each.name for each in self.in_use]
        raise RelayError(
            phrase(
                "no device is named {name!r}.{hint} Known: {known}.",
                name=spelling[:40],
                hint=did_you_mean(folded, names),
                known=", ".join(names),
            )
        )

    def party(self, name: str) -> Device:
        """Return whoever a stored message names, though it has since been renamed or removed."""
        return self._spellings.get(name) or Device(name, name)
