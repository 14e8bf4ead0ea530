"""Telegram's time, which all devices share however wrong their own clocks are."""

import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime

from relay.errors import StoreError

# `Date` has whole seconds, and a reply takes a moment to arrive.
TOLERANCE = 2.0


class Clock:
    """The machine's clock plus an offset, learned from the `Date` of Telegram's replies."""

    def __init__(self, offset: float, save: Callable[[float], None]) -> None:
        self.offset = offset
        self._save, self._is_saved = save, True

    def now(self) -> float:
        return time.time() + self.offset

    def correction(self, date: str | None, asked_at: float) -> float | None:
        """Return the offset that a reply's `Date` calls for, or None if the present one will do.

        The reply was dated at some moment since `asked_at`, by the machine's clock. That can be
        days ago, if the machine slept before it read the reply.
        """
        try:
            dated = parsedate_to_datetime(date or "").timestamp() + 0.5
        except (ValueError, OverflowError):
            return None
        least, most = sorted((dated - time.time(), dated - asked_at))
        offset = min(max(self.offset, least), most)
        if abs(offset - self.offset) <= TOLERANCE:
            return None if self._is_saved else self.offset
        return offset if abs(offset) > TOLERANCE else 0.0

    def correct(self, offset: float) -> None:
        """Adopt an offset, and store it for this device's other processes."""
        self.offset, self._is_saved = offset, False
        # A full disk must not fail a call that Telegram accepted. The next reply tries again.
        with suppress(StoreError):
            self._save(offset)
            self._is_saved = self.offset == offset
