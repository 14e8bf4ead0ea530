"""What the person sees of a message in the chat."""

from dataclasses import dataclass
from itertools import islice

from relay.protocol.header import Header
from relay.protocol.text import LINE_LIMIT, split, strip_escapes, units

MOST_PARTS = 4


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
