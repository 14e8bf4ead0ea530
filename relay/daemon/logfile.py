"""The daemon's log: JSON in a rotated file, and readable lines on standard error."""

import logging
import sys
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import structlog

from relay.protocol.text import for_terminal
from relay.store.files import disk_error, make_private_folder
from relay.system.logs import log

FILE_BYTES, OLD_FILES = 5 << 20, 3

_STAMPS: list[Any] = [
    structlog.stdlib.add_log_level,
    structlog.processors.TimeStamper(fmt="iso", utc=True),
]


class _Formatter(structlog.stdlib.ProcessorFormatter):
    """Masks secrets last, so that it also covers tracebacks and other libraries' records."""

    def __init__(self, renderer: Any, redact: Callable[[str], str]) -> None:
        steps: list[Any] = [
            self.remove_processors_meta,
            structlog.processors.format_exc_info,
            renderer,
        ]
        super().__init__(processors=steps, foreign_pre_chain=_STAMPS)
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        return for_terminal(self._redact(super().format(record)))


def start(path: Path, redact: Callable[[str], str], *, to_stderr: bool) -> None:
    try:
        make_private_folder(path.parent.parent)
        make_private_folder(path.parent)
        file = RotatingFileHandler(path, "a", FILE_BYTES, OLD_FILES, "utf-8", errors="replace")
    except OSError as error:
        raise disk_error(path, error) from None
    file.setFormatter(_Formatter(structlog.processors.JSONRenderer(ensure_ascii=False), redact))
    handlers: list[logging.Handler] = [file]
    if to_stderr:
        readable = structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        )
        handlers.append(logging.StreamHandler(sys.stderr))
        handlers[-1].setFormatter(_Formatter(readable, redact))
    # On a full disk, logging's own report would print records that were never masked.
    logging.raiseExceptions = False
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.captureWarnings(True)
    log.target = structlog.wrap_logger(
        logging.getLogger("relay"),
        [structlog.stdlib.filter_by_level, *_STAMPS, _Formatter.wrap_for_formatter],
        structlog.stdlib.BoundLogger,
    ).bind()
    set_level("info")


def set_level(level: str) -> None:
    logging.getLogger("relay").setLevel(level.upper())
