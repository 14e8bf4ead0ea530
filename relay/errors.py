"""Failures that a user can act on. Their text names the cause and the next step."""

from collections.abc import Iterable


class RelayError(Exception):
    """Shown as `ERROR: …`, never as a traceback. `field` is the input at fault, if one is."""

    exit_code = 1

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class UsageError(RelayError):
    """The command line itself is wrong."""

    exit_code = 2


class SettingsError(RelayError):
    """A setting is missing or wrong."""


class StoreError(RelayError):
    """The state folder cannot be read or written just now. The same step may work later."""


class OrderFailed(RelayError):
    """The 명령 that was waited for ended FAILED."""

    exit_code = 3


class TimedOut(RelayError):
    """A wait ran out. What was waited for may still happen."""

    exit_code = 124


class Crashed(RelayError):
    """A fault in relay itself. `report` is its traceback, for the faces that may show one."""

    def __init__(self, report: str) -> None:
        super().__init__("this is a fault in relay. Please report it.")
        self.report = report


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return ` Did you mean X?` for the nearest known word, or nothing if none is near."""
    import difflib

    nearest = difflib.get_close_matches(word[:100], list(known), n=1, cutoff=0.6)
    return f" Did you mean {nearest[0]}?" if nearest else ""
