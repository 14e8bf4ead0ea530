"""What a program's commands have left running. The protocol does not say, so its processes do."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from relay.system.processes import Process, ancestors, end_all, marked
from relay.system.programs import HOLDER_VARIABLE


def running(folder: Path, holder: Process) -> frozenset[str]:
    """Return each as `PID START`.

    A command gets a session of its own, or outlives its shell. The program's helpers, such as its
    MCP and language servers, do neither.
    """
    found = set()
    for each in marked(HOLDER_VARIABLE, str(folder)) - {holder}:
        with suppress(OSError):
            if os.getsid(each.pid) != holder.pid or holder not in ancestors(each.pid):
                found.add(f"{each.pid} {each.started}")
    return frozenset(found)


def end(folder: Path, work: Iterable[str]) -> None:
    """End some of those, with the children that they have had since."""
    roots = {Process(int(pid), float(started)) for pid, started in map(str.split, work)}

    def find() -> set[Process]:
        every = marked(HOLDER_VARIABLE, str(folder))
        return {each for each in every if roots & {each, *ancestors(each.pid)}}

    if roots:
        end_all(find)
