"""The logger for code that runs both in the daemon and in short commands.

Only the daemon keeps a log. Elsewhere events go nowhere, and structlog, which takes longer to
import than a send takes to run, is never loaded.
"""

from typing import Any


class Log:
    """Takes a constant dotted event name and fields. Message text belongs in `debug` alone."""

    def __init__(self) -> None:
        self.target: Any = None

    def debug(self, event: str, **fields: object) -> None:
        self._write("debug", event, fields)

    def info(self, event: str, **fields: object) -> None:
        self._write("info", event, fields)

    def warning(self, event: str, **fields: object) -> None:
        self._write("warning", event, fields)

    def exception(self, event: str, **fields: object) -> None:
        self._write("exception", event, fields)

    def _write(self, level: str, event: str, fields: dict[str, object]) -> None:
        if self.target is not None:
            getattr(self.target, level)(event, **fields)


log = Log()
