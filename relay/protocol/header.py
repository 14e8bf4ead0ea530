"""The header of a line: `[🍎→🪟] [명령] text`. It says who speaks to whom, and never routes."""

import re
from dataclasses import dataclass
from enum import StrEnum

from relay.errors import RelayError
from relay.protocol.devices import Device, Devices, fold

_LINE = re.compile(
    r"\s*\[([^\[\]\n]{1,40}?)(?:→|[-–—]>)([^\[\]\n]{1,40})\]\s*\[([^\[\]\n]{1,20})\]\s?(.*)",
    re.DOTALL,
)


class MessageType(StrEnum):
    COMMAND = "명령"
    RESULT = "결과"
    NOTICE = "알림"
    STATUS = "상태"


def parse_type(word: str) -> MessageType:
    """Return the type that `word` names, composed or decomposed."""
    try:
        return MessageType(fold(word))
    except ValueError:
        choices = ", ".join(f"{kind} ({kind.name.lower()})" for kind in MessageType)
        raise RelayError(
            f"{word[:40]!r} is not a message type. Use one of these Korean words: {choices}.",
            field="type",
        ) from None


@dataclass(frozen=True)
class Header:
    sender: Device
    recipient: Device
    type: MessageType

    def __str__(self) -> str:
        return f"[{self.sender.emoji}→{self.recipient.emoji}] [{self.type}]"


def parse_line(line: str, devices: Devices) -> tuple[Header, str] | None:
    """Split a line into its header and its text, or return None if it has no header.

    A header that names an unknown device or type is an error, not ordinary text.
    """
    match = _LINE.fullmatch(line)
    if match is None:
        return None
    sender, recipient, kind, text = match.groups()
    return Header(devices.find(sender), devices.find(recipient), parse_type(kind)), text
