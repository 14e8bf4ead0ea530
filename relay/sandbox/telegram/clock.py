"""Telegram's clock, which a test can move."""

import time


class Clock:
    """The machine's clock plus an offset."""

    def __init__(self) -> None:
        self.offset = 0.0
        self._skipped = 0.0

    def set_offset(self, seconds: float) -> None:
        """Move the clock. A move forwards counts as time that has passed."""
        self._skipped += max(0.0, seconds - self.offset)
        self.offset = seconds

    def now(self) -> float:
        """The Unix time, for dates and ages."""
        return time.time() + self.offset

    def steady(self) -> float:
        """A time that never goes back, so that setting the clock back cannot prolong a wait."""
        return time.monotonic() + self._skipped
