"""Failures that a user can act on. Their text names the cause and the next step."""

from collections.abc import Iterable, Mapping


class Phrase(str):
    """English words that keep their template and its values, so that `rt.tr` can translate them.

    Joining, cutting or storing one leaves the English alone.
    """

    template: str
    values: Mapping[str, object]

    def __new__(cls, template: str, /, **values: object) -> "Phrase":
        words = super().__new__(cls, template.format(**values) if values else template)
        words.template, words.values = template, values
        return words


class RelayError(Exception):
    """Shown as `ERROR: …`, never as a traceback. `field` is the input at fault, if one is."""

    exit_code = 1

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field

    @property
    def words(self) -> str:
        """Its text, which unlike `str(error)` is still a Phrase if it was given as one."""
        return self.args[0] if isinstance(self.args[0], Phrase) else str(self)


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
    return Phrase(" Did you mean {name}?", name=nearest[0]) if nearest else ""
