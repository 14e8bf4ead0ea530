"""Runs a command line in this process."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from relay.app import FEATURES
from relay.faces.cli import root
from relay.faces.cli.console import StreamConsole
from relay.faces.cli.root import COMPLETE_VARIABLE
from relay.faces.cli.session import Session
from relay.runtime import Runtime

ROOT = root.build(FEATURES)


def main(
    arguments: Sequence[str], stdin: bytes | None, receipts: Sequence[str], **context: Any
) -> int:
    """Return the exit code. The launcher passes on what it has already read and printed."""
    if instruction := os.environ.get(COMPLETE_VARIABLE):
        from click.shell_completion import shell_complete

        return shell_complete(ROOT, {}, "relay", COMPLETE_VARIABLE, instruction)
    for stream in (sys.stdout, sys.stderr):
        # click prints help by itself, and help has Korean in it whatever the locale.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    source = _binary(sys.stdin) if stdin is None else io.BytesIO(stdin)
    console = StreamConsole(source, _binary(sys.stdout), _binary(sys.stderr))
    console.receipts = frozenset(receipts) - {""}
    rt = Runtime(FEATURES, dict(os.environ))
    try:
        session = Session.begin(
            rt, console, cwd=_cwd(), variables=rt.environ, pid=os.getpid(), **context
        )
        return root.run(ROOT, arguments, session)
    finally:
        rt.close()


def _binary(stream: Any) -> BinaryIO | None:
    return None if stream is None else stream.buffer


def _cwd() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # The folder was removed under the shell.
        return Path("/")
