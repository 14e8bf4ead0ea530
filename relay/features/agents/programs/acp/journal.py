"""A holder's folder: its socket, the segments of its journal, and the state before the oldest."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from relay import frames
from relay.features.agents.programs.acp import holder
from relay.features.agents.programs.acp.state import State
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.store.files import make_private_folder, write_atomically
from relay.system.processes import Process

Line = tuple[int, bytes, bytes]


def root(rt: Runtime) -> Path:
    return rt.paths.state / "acp"


def folders(rt: Runtime, name: str | None = None) -> list[Path]:
    """Return those of one agent, or of all. Each start has its own."""
    states = root(rt).glob(f"{fingerprint(name) if name else '*'}-*/state.json")
    return [each.parent for each in states]


def create(rt: Runtime, state: State) -> Path:
    make_private_folder(root(rt))
    make_private_folder(folder := root(rt) / f"{fingerprint(state.name)}-{new_id()[:6]}")
    write_atomically(folder / "state.json", state.model_dump_json().encode())
    return folder


def remove(folder: Path) -> None:
    if (link := Path(address(folder)).parent) != folder:
        link.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def address(folder: Path) -> str:
    return frames.socket_address(str(folder))


def note_holder(folder: Path, process: Process | None) -> None:
    write_atomically(folder / "holder.json", json.dumps(process).encode())


def live_holder(folder: Path) -> Process | None:
    with suppress(OSError, TypeError, ValueError):
        if (process := Process(*json.loads((folder / "holder.json").read_bytes()))).is_alive():
            return process
    return None


class Journal:
    """Gives each line once. Its reader keeps `state` up to date with them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # pydantic's own parser allows less nesting than a call's arguments may have in here.
        self.state = State.model_validate(json.loads((folder / "state.json").read_bytes()))
        self._segment, self._offset = "", 0

    def lines(self) -> list[Line]:
        """Return the next ones, from one segment. There are none once all have been read."""
        # They are listed first, since a segment that has a successor is complete.
        # After a fault only the end matters, and a flood may lie before that.
        for path in self._segments()[-2 if self.state.fault else 0 :]:
            if path.name < self._segment:
                continue
            if path.name > self._segment:
                self._segment, self._offset = path.name, 0
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(self._offset)
                *whole, rest = file.read().split(b"\n")
                self._offset = file.tell() - len(rest)
                found = [
                    (int(n), kind, text) for n, kind, text in (e.split(b" ", 2) for e in whole)
                ]
                if found := [line for line in found if line[0] > self.state.tick]:
                    return found
        return []

    def trim(self) -> None:
        """Drop what has been read, but for one segment in which a watcher may still be."""
        if old := [path for path in self._segments() if path.name < self._segment][:-1]:
            write_atomically(self.folder / "state.json", self.state.model_dump_json().encode())
            for path in old:
                path.unlink()

    def _segments(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{holder.SUFFIX}"))
