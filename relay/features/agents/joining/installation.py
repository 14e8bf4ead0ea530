"""Setting an agent program up to join, and undoing that.

What was added is recorded in the settings folder, so that undoing it touches nothing of the user's.
"""

import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from relay.errors import RelayError
from relay.features.agents.joining.additions import Added, Addition, SettingsFile, locked
from relay.features.agents.programs import INSTALLABLE
from relay.features.agents.programs.base import TOOLS, Equipment, Program, mcp_server
from relay.runtime import Runtime
from relay.settings.paths import locating_variables
from relay.store.copies import replaced_folder
from relay.store.files import make_private_folder, real_path, write_atomically
from relay.system.build import own_command

_TRIES = 20


class ChangedFiles(NamedTuple):
    """`kept` is the folder that holds the files as they were."""

    changed: list[Path]
    kept: Path | None


def found(rt: Runtime) -> list[Program]:
    """Return the programs that this user has."""
    return [each for each in INSTALLABLE.values() if each.location(rt) or is_installed(rt, each)]


def is_installed(rt: Runtime, program: Program) -> bool:
    return _record(rt, program).exists()


def is_outdated(rt: Runtime, program: Program) -> bool:
    """Whether the last installation lacks a file that this version gives, or its present text."""
    given = [added.addition for added in _recall(rt, program)]
    return bool(given) and any(a not in given for a in _additions(rt, program) if not a.keys)


def missing(rt: Runtime, program: Program) -> list[Path]:
    """Return the files that an install would change, or where relay's name is another server's."""
    plan = _Plan(rt, _additions(rt, program), _recall(rt, program))
    return sorted({*plan.changed, *(server.file for server in plan.usurped)})


def install(rt: Runtime, program: Program, warn: Callable[[str], None]) -> ChangedFiles:
    """Add what is missing, and update or take out what an earlier installation added."""
    plan = _Plan(rt, _additions(rt, program), _recall(rt, program))
    for server in plan.usurped:
        warn(
            f"{server.file} has another MCP server named {server.keys[-1]}, so relay's tools get "
            "no leave to run unattended. Rename it, and run `relay agent install` again."
        )
    changes = _carry_out(rt, program, plan)
    written = [replace(a, state="written") if a.state == "planned" else a for a in plan.record]
    _remember(rt, program, written)
    return changes


def uninstall(rt: Runtime, program: Program) -> ChangedFiles:
    changes = _carry_out(rt, program, _Plan(rt, [], _recall(rt, program)))
    _record(rt, program).unlink(missing_ok=True)
    return changes


class _Plan:
    """What would lead from the earlier additions to the wanted ones. Making it writes nothing."""

    def __init__(self, rt: Runtime, wanted: list[Addition], earlier: list[Added]) -> None:
        self.earlier = earlier
        self._whole = {a.file: not a.keys for a in (*(each.addition for each in earlier), *wanted)}
        documents = {file: self.open(file) for file in self._whole}
        servers = [each for each in wanted if any(other.permits == each for other in wanted)]
        self.usurped = [s for s in servers if self._is_usurped(rt, s, documents[s.file])]
        self._wanted = [each for each in wanted if each.permits not in self.usurped]
        # A permission that the user has removed is not added again while its server stays.
        self._given = [
            added.addition
            for added in earlier
            for each in self._wanted
            if each == added.addition and added.state != "planned"
            if each.permits and documents[each.permits.file].has(each.permits)
        ]
        self.record = [added for document in documents.values() for added in self.edit(document)]
        self.changed = [file for file, document in documents.items() if document.is_changed]
        for file in self.changed:
            documents[file].render()

    def open(self, file: Path) -> SettingsFile:
        return SettingsFile(file, whole=self._whole[file])

    def edit(self, document: SettingsFile) -> list[Added]:
        """Make one file's changes in memory, and return its part of the new record."""
        wanted = [each for each in self._wanted if each.file == document.file]
        kept: list[Added] = []
        for added in reversed(self.earlier):
            old = added.addition
            if old.file != document.file:
                continue
            successor = next((n for n in wanted if n.keys == old.keys and not n.is_item), None)
            # Codex trusts a callback by its place in the file, so what is still right is not moved.
            if old in self._given or (old in wanted and document.has(old)):
                kept.insert(0, added)
            elif successor and document.still_has(old):
                document.update(old, successor)
                kept.insert(0, replace(added, addition=replace(successor, permits=None)))
            else:
                document.remove(added)
        for each in wanted:
            if any(added.addition == each for added in kept):
                continue
            if not document.has(each):
                kept.append(document.add(replace(each, permits=None)))
            elif each.permits:
                kept.append(Added(replace(each, permits=None), len(each.keys), state="found"))
        return kept

    def _is_usurped(self, rt: Runtime, server: Addition, document: SettingsFile) -> bool:
        """Whether another MCP server has relay's name, and so would get relay's permissions."""
        own = [server, *(each.addition for each in self.earlier)]
        starts = [_start(rt, each.value) for each in own if each.keys == server.keys]
        return any(_start(rt, entry) not in starts for entry in document.namesakes(server))


def _start(rt: Runtime, server: Any) -> tuple[object, ...] | None:
    """Return the program of an MCP server's entry, and its arguments up to `mcp`."""
    match server:
        case {"command": str(command), "args": [*words]} if "mcp" in words:
            program = shutil.which(command, path=rt.environ.get("PATH", "")) or command
            return real_path(Path(program)), *words[: words.index("mcp")]
    return None


def _carry_out(rt: Runtime, program: Program, plan: _Plan) -> ChangedFiles:
    copies = replaced_folder(rt.paths.state)
    if plan.changed:  # Record first, so that a crash leaves no addition unknown.
        new = [each for each in plan.record if each not in plan.earlier]
        _remember(rt, program, plan.earlier + new)
    for file in plan.changed:
        with locked(file):
            for _ in range(_TRIES):
                plan.edit(document := plan.open(file))
                if not document.is_changed or document.save(copies / file.relative_to(file.anchor)):
                    break
            else:
                raise RelayError(f"{file} keeps changing. Quit {program.title}, and try again.")
    folders = {
        folder
        for added in plan.earlier
        if not added.addition.keys
        for folder in added.addition.file.parents[: added.folders]
    }
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # Only an empty one goes.
            folder.rmdir()
    return ChangedFiles(plan.changed, copies if copies.exists() else None)


def _additions(rt: Runtime, program: Program) -> list[Addition]:
    relay, variables = own_command(rt.environ), locating_variables(rt.environ)
    start = ["env", *(f"{name}={value}" for name, value in variables.items())] * bool(variables)
    callback = shlex.join([*start, *relay, "hook", program.engine])
    skill = (files(__package__) / "SKILL.md").read_text(encoding="utf-8")
    return program.additions(rt, Equipment(callback, mcp_server(rt), TOOLS, skill))


def _record(rt: Runtime, program: Program) -> Path:
    return rt.paths.config / f"installed-{program.engine}.json"


def _remember(rt: Runtime, program: Program, record: list[Added]) -> None:
    make_private_folder(rt.paths.config)
    write_atomically(_record(rt, program), TypeAdapter(list[Added]).dump_json(record, indent=1))


def _recall(rt: Runtime, program: Program) -> list[Added]:
    try:
        return TypeAdapter(list[Added]).validate_json(_record(rt, program).read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError:
        raise RelayError(
            f"{_record(rt, program)} is damaged. Delete it, and take relay's entries out of "
            f"{program.title}'s settings by hand."
        ) from None
