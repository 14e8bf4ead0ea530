"""The board's file format: raw `key: value` lines between two `---`, then a body.

It looks like YAML and is not: nothing is quoted or escaped.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

from relay.features.board.rules import one_line

_FENCE = re.compile(r"^---[ \t]*$\n?", re.MULTILINE)


class Malformed(ValueError):
    """The text has no front matter."""


@dataclass(frozen=True)
class Document:
    """`strays` are the lines of the front matter with no key, which a rewrite must not lose."""

    fields: dict[str, str]
    body: str = ""
    strays: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a file's text, or raise Malformed."""
        parts = _FENCE.split(text, maxsplit=2)
        if len(parts) < 3 or parts[0].strip():
            raise Malformed("it does not begin with front matter between two --- lines")
        fields, strays = {}, []
        for line in filter(str.strip, parts[1].split("\n")):
            key, colon, value = line.partition(":")
            if not (colon and key.strip()):
                strays.append(line)
            elif value.strip():
                fields[key.strip()] = value.strip()
        return cls(fields, parts[2].strip("\n"), tuple(strays))

    def with_fields(self, **changes: str) -> Self:
        """Return a copy with these values, each on one line. An empty value removes its key."""
        merged = self.fields | {key: one_line(value) for key, value in changes.items()}
        return replace(self, fields={key: value for key, value in merged.items() if value})

    def render(self) -> str:
        pairs = (f"{key}: {value}" for key, value in self.fields.items())
        return "\n".join(("---", *pairs, *self.strays, "---", "", self.body.rstrip("\n"), ""))


def write_time(moment: datetime) -> str:
    """Spell a UTC time as the files do, with milliseconds and `Z`."""
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def read_time(text: str) -> datetime | None:
    """Read a time from a file. One with no zone is in UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
