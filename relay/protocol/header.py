"""A line's header, `[🍎→🪟] [명령] text`, and the parts under it. The header never routes."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

from relay.errors import RelayError
from relay.protocol.devices import Device, Devices, fold
from relay.protocol.language import phrase
from relay.protocol.text import LINE_LIMIT, split, strip_escapes, units

_LINE = re.compile(
    r"\s*\[([^\[\]\n]{1,40}?)(?:→|[-–—]>)([^\[\]\n]{1,40})\]\s*\[([^\[\]\n]{1,20})\]\s?(.*)",
    re.DOTALL,
)
MOST_PARTS = 4


class MessageType(StrEnum):
    ORDER = "명령"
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
            phrase(
                "{word!r} is not a message type. Use one of these Korean words: {choices}.",
                word=word[:40],
                choices=choices,
            ),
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


@dataclass(frozen=True)
class Line:
    """One to four parts, each under the header. A longer text also follows whole, as a document."""

    parts: tuple[str, ...]
    document: str | None = None


def with_agent(agent: str | None, text: str) -> str:
    """Return what follows the header. The header itself names only devices."""
    return f"{agent}: {text}" if agent else text


def compose(header: Header, text: str) -> Line:
    prefix, shown = f"{header} ", strip_escapes(text)
    room = LINE_LIMIT - units(prefix)
    parts = list(islice(split(shown, room), MOST_PARTS + 1))
    if len(parts) > MOST_PARTS:
        return Line((f"{prefix}{next(split(shown, room - 1))}…",), document=shown)
    return Line(tuple(prefix + part for part in parts))
