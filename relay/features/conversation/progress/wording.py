"""Times, lengths of time and activities' notes, as the owner reads them in the chat."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

from relay.protocol.text import excerpt
from relay.protocol.times import DAY, HOUR, MINUTE
from relay.runtime import Runtime

# A phone has no shell, so a sentence that names one of relay's commands is left out.
_ADVICE = re.compile(r"(?:^|(?<=[.:] ))[^.:`]*`relay [^`]*`[^.]*(?:\.\s*|$)")
_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class Wording:
    tr: Callable[..., str]
    redact: Callable[[str], str]
    zone: ZoneInfo
    now: float

    @classmethod
    def of(cls, rt: Runtime) -> Self:
        return cls(rt.tr, rt.redact, rt.settings.zone, rt.now())

    def clock(self, at: float) -> str:
        """Return the time of day, with the date unless that is today's."""
        then, today = (datetime.fromtimestamp(each, self.zone) for each in (at, self.now))
        return f"{then:%H:%M}" if then.date() == today.date() else f"{then:%m-%d %H:%M}"

    def duration(self, seconds: float) -> str:
        whole = max(1, round(seconds))
        if whole < MINUTE:
            return self.tr("{seconds} s", seconds=whole)
        if whole < HOUR:
            return self.tr("{minutes} min", minutes=whole // MINUTE)
        if whole < 2 * DAY:
            hours, minutes = divmod(whole // MINUTE, 60)
            return self.tr("{hours} h {minutes} min", hours=hours, minutes=minutes)
        return self.tr("{days} days", days=whole // DAY)

    def note(self, note: str) -> str:
        """Make a sentence of a phrase, which a program's own words may follow after a colon."""
        known, _, detail = note.partition(": ")
        detail = excerpt(_ADVICE.sub("", detail), _LONGEST_DETAIL)
        sentence = f"{self.tr(known)}: {detail}" if detail else f"{self.tr(known).rstrip('.')}."
        return sentence[:1].upper() + sentence[1:]

    def quote(self, text: str) -> str:
        return f"“{excerpt(self.redact(text))}”"
