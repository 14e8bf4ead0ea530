"""The caller's three streams, whether they are this process's or a launcher's."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from pydantic import BaseModel

from relay.errors import RelayError
from relay.protocol.encoding import decode_strictly
from relay.protocol.text import for_terminal

LARGEST_INPUT = 1 << 20


class OutputLost(BaseException):
    """Standard output is closed or full. Like Ctrl-C, it passes through an operation."""


class Console(ABC):
    """Text goes out as UTF-8 whatever the locale, and a terminal never gets an escape from it."""

    stdin_is_terminal = stdout_is_terminal = stderr_is_terminal = False
    width = 100
    # If the daemon died during this call: the names of the outputs that it had printed.
    receipts: frozenset[str] = frozenset()

    @abstractmethod
    def write_out(self, data: bytes, receipt: str = "") -> None:
        """Write to standard output, or raise OutputLost. `receipt` names what is written."""

    @abstractmethod
    def write_err(self, data: bytes) -> None:
        """Write to standard error, if it can be done."""

    @abstractmethod
    def read_in(self, limit: int) -> bytes:
        """Read standard input to its end, but no more than `limit` bytes."""

    def write_notice(self, data: bytes, receipt: str) -> None:
        """Write to standard output, if it can be done."""
        with suppress(OutputLost):
            self.write_out(data, receipt)

    def gone(self) -> bool:
        """Whether the caller has left."""
        return False

    def out(self, text: str = "", receipt: str = "", *, needed: bool = True) -> None:
        """Print a line, unless its receipt shows that it has been printed.

        The loss of one that is not `needed` is no failure.
        """
        if receipt not in self.receipts:
            shown = for_terminal(text) if self.stdout_is_terminal else text
            (self.write_out if needed else self.write_notice)(_encode(shown), receipt)

    def err(self, text: str) -> None:
        self.write_err(_encode(for_terminal(text)))

    def warn(self, text: str) -> None:
        self.err(f"WARNING: {text}")

    def json(self, value: BaseModel | Any, receipt: str = "", *, needed: bool = True) -> None:
        plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
        line = json.dumps(plain, ensure_ascii=False, default=str)
        # Valid in JSON as they are, but they would steer a terminal or end a reader's line.
        self.out(line.translate(_JSON_ESCAPES), receipt, needed=needed)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print aligned columns. Korean and emoji take their true width."""
        from rich.console import Console as Renderer
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False)
        for heading in headings:
            table.add_column(heading, overflow="fold", no_wrap=heading != headings[-1])
        for row in rows:
            table.add_row(*(Text(for_terminal("" if cell is None else str(cell))) for cell in row))
        page = io.StringIO()
        width = self.width if self.stdout_is_terminal else 10_000
        Renderer(file=page, width=width, color_system=None).print(table)
        self.out("\n".join(line.rstrip() for line in page.getvalue().splitlines()))

    def progress(self, done: int, total: int) -> None:
        """Keep a counter up to date on a terminal, and clear it at the end."""
        if self.stderr_is_terminal and (done == total or done % max(1, total // 100) == 0):
            self.write_err(
                b"\r\x1b[K" + (f"{done:,} of {total:,}" if done < total else "").encode()
            )

    def read_bytes(self, what: str, limit: int = LARGEST_INPUT) -> bytes:
        """Read `what` from standard input, saying so if a person would otherwise wait."""
        if self.stdin_is_terminal:
            self.err(f"Type {what}, then press Ctrl-D on a line of its own.")
        data = self.read_in(limit + 1)
        if len(data) > limit:
            raise RelayError(f"standard input is over {limit / (1 << 20):g} MiB. Send less.")
        return data

    def read_text(self, what: str, limit: int = LARGEST_INPUT) -> str:
        """Read `what` from standard input, as UTF-8."""
        return decode_strictly(self.read_bytes(what, limit), "standard input")


_STEERING = (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in _STEERING}


def _encode(text: str) -> bytes:
    return f"{text}\n".encode(errors="backslashreplace")


class StreamConsole(Console):
    """A console on binary streams. A stream that the caller closed is None."""

    def __init__(
        self, stdin: BinaryIO | None, stdout: BinaryIO | None, stderr: BinaryIO | None
    ) -> None:
        self._stdin, self._stdout, self._stderr = stdin, stdout, stderr
        self.stdin_is_terminal, self.stdout_is_terminal, self.stderr_is_terminal = (
            stream is not None and stream.isatty() for stream in (stdin, stdout, stderr)
        )
        if self.stdout_is_terminal:
            import shutil

            self.width = shutil.get_terminal_size().columns

    def write_out(self, data: bytes, receipt: str = "") -> None:
        if self._stdout is None:
            raise OutputLost
        try:
            self._stdout.write(data)
            self._stdout.flush()
        except OSError as error:
            raise OutputLost from error

    def write_err(self, data: bytes) -> None:
        if self._stderr is not None:
            with suppress(OSError):
                self._stderr.write(data)
                self._stderr.flush()

    def read_in(self, limit: int) -> bytes:
        return b"" if self._stdin is None else self._stdin.read(limit)
