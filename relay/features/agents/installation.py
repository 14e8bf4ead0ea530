"""Setting an agent program up to join, and undoing that.

What was added is recorded in the settings folder, so that undoing it touches nothing of the user's.
"""

import shlex
import shutil
from importlib.resources import files
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from relay.errors import RelayError
from relay.features.agents.adapters import ADAPTERS
from relay.features.agents.adapters.base import Adapter, Equipment
from relay.features.agents.additions import Added, Addition, Document
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.settings.paths import locating_variables
from relay.store.files import make_private_folder, write_atomically
from relay.system.build import own_command

TOOLS = ("send", "reply", "update", "receive", "wait", "agents", "ask")
# An approval waits for the owner. Codex allows the hooks of an ending no more than 3 s.
_TIMEOUTS = {"PermissionRequest": int(DAY), "SessionEnd": 3, "Interrupt": 3}


def found(rt: Runtime) -> list[Adapter]:
    """Return the programs that this user has."""
    return [
        adapter
        for adapter in ADAPTERS.values()
        if shutil.which(adapter.engine, path=rt.environ.get("PATH", ""))
        or is_installed(rt, adapter)
    ]


def is_installed(rt: Runtime, adapter: Adapter) -> bool:
    return _record(rt, adapter).exists()


def missing(rt: Runtime, adapter: Adapter) -> list[Path]:
    """Return the files that lack something which this version of relay would add."""
    additions = _additions(rt, adapter)
    documents = _open(additions)
    return sorted({each.file for each in additions if not documents[each.file].has(each)})


def install(rt: Runtime, adapter: Adapter) -> list[Path]:
    """Add what is missing, replace what an earlier installation added, and list what changed."""
    wanted, earlier = _additions(rt, adapter), _recall(rt, adapter)
    documents = _open([*wanted, *(added.addition for added in earlier)])
    # Codex trusts a hook by its place in the file, so what is still right is not moved.
    kept = [added for added in earlier if added.addition in wanted]
    for added in reversed(earlier):
        if added not in kept:
            documents[added.addition.file].remove(added)
    for addition in wanted:
        if not documents[addition.file].has(addition):
            kept.append(documents[addition.file].add(addition))
    make_private_folder(rt.paths.config)
    write_atomically(_record(rt, adapter), TypeAdapter(list[Added]).dump_json(kept, indent=1))
    return [file for file, document in documents.items() if document.save()]


def uninstall(rt: Runtime, adapter: Adapter) -> list[Path]:
    earlier = _recall(rt, adapter)
    documents = _open([added.addition for added in earlier])
    for added in reversed(earlier):
        documents[added.addition.file].remove(added)
    changed = [file for file, document in documents.items() if document.save()]
    _record(rt, adapter).unlink(missing_ok=True)
    return changed


def _additions(rt: Runtime, adapter: Adapter) -> list[Addition]:
    relay, variables = own_command(rt.environ), locating_variables(rt.environ)
    start = ["env", *(f"{name}={value}" for name, value in variables.items())] * bool(variables)
    hook = shlex.join([*start, *relay, "hook", adapter.engine])
    hooks = {
        # Exit 2 would block the prompt, and a relay that was removed or downgraded gives it.
        event: {
            "type": "command",
            "command": f"{hook} {event} || true",
            "timeout": _TIMEOUTS.get(event, 30),
        }
        for event in adapter.events
    }
    server = {"command": relay[0], "args": [*relay[1:], "mcp", "--tools", ",".join(TOOLS)]}
    skill = (files(__package__) / "SKILL.md").read_text(encoding="utf-8")
    equipment = Equipment(hooks, server | ({"env": variables} if variables else {}), TOOLS, skill)
    return adapter.additions(rt, equipment)


def _open(additions: list[Addition]) -> dict[Path, Document]:
    return {file: Document(file) for file in dict.fromkeys(each.file for each in additions)}


def _record(rt: Runtime, adapter: Adapter) -> Path:
    return rt.paths.config / f"installed-{adapter.engine}.json"


def _recall(rt: Runtime, adapter: Adapter) -> list[Added]:
    try:
        return TypeAdapter(list[Added]).validate_json(_record(rt, adapter).read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError:
        raise RelayError(
            f"{_record(rt, adapter)} is damaged. Delete it, and take relay's entries out of "
            f"{adapter.title}'s settings by hand."
        ) from None
