"""The folders in which this device starts agents. Other devices know them only by name."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from os.path import isdir
from pathlib import Path

from relay.errors import RelayError, did_you_mean
from relay.features.agents import store
from relay.features.agents.joining.names import numbered
from relay.features.agents.model import Agent
from relay.features.agents.settings import AgentSections, AgentSettings, local_agents
from relay.protocol.addresses import nearest_agent_name
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.store.files import real_path

DEFAULT_PROGRAM = "claude"
# Under each worktree's folder, the name of the project that it was made from.
_WORKTREES = "agents.worktrees"


@dataclass(frozen=True)
class Project:
    """`name` is its agent's too. `last` is that agent, if it has joined from this folder."""

    name: str
    folder: Path
    engine: str = DEFAULT_PROGRAM
    # Its `[agents]` entry, or that of the project whose worktree it is, if that has a command.
    given: AgentSettings | None = None
    last: Agent | None = None


def every(rt: Runtime) -> dict[str, Project]:
    """Return them by name, the last to be used first."""
    agents, local = {agent.name: agent for agent in store.every(rt)}, local_agents(rt.settings)
    folders = {name: Path(agent.seat.folder) for name, agent in agents.items()}
    folders |= {
        name: real_path(given.folder or rt.paths.home)
        for name, given in local.items()
        if given.folder or given.command
    }
    named, workers = set(folders.values()), {h.agent for h in AgentSections.of(rt.settings).hooks}
    for folder in dict.fromkeys(_listed(rt)):
        if folder not in named:
            names = numbered(nearest_agent_name(folder.name))
            folders[next(n for n in names if n not in folders and n not in workers)] = folder
    engines = {Path(agent.seat.folder): agent.seat.engine for agent in reversed(agents.values())}
    commands = {name: given for name, given in local.items() if given.command}
    found, sources = {}, rt.db.recall(_WORKTREES, {})
    for name, folder in folders.items():
        given = commands.get(name) or commands.get(sources.get(str(folder)))
        last = agents[name] if name in agents and agents[name].seat.folder == str(folder) else None
        used = last.seat.engine if last else engines.get(folder, DEFAULT_PROGRAM)
        found[name] = Project(name, folder, given.program if given else used, given, last)
    return found


def find(rt: Runtime, name: str) -> Project:
    if name not in (known := every(rt)):
        raise RelayError(
            phrase(
                "{device} has no project named {name}.{hint} Its projects are the folders "
                "in its setting `projects`, and those of its agents.",
                device=rt.settings.here,
                name=name,
                hint=did_you_mean(name, known),
            )
        )
    return known[name]


def note_worktree(rt: Runtime, folder: Path, project: Project) -> None:
    """Have a worktree started by its project's command, also when only its own name is given."""
    with rt.db.transaction():
        kept = {each: name for each, name in rt.db.recall(_WORKTREES, {}).items() if isdir(each)}
        rt.db.remember(
            _WORKTREES, kept | {str(folder): kept.get(str(project.folder), project.name)}
        )


def folder_of(rt: Runtime, name: str) -> Path:
    """Return where an agent works, or last did. That outranks what the settings say now."""
    hooks = (hook for hook in AgentSections.of(rt.settings).hooks if hook.agent == name)
    if agent := store.get(rt, name):
        folder = Path(agent.seat.folder)
    else:
        folder = next((hook.folder for hook in hooks if hook.folder), None) or find(rt, name).folder
    check_folder(name, folder)
    return real_path(folder)


def check_folder(name: str, folder: Path) -> None:
    if not folder.is_dir():
        raise RelayError(
            phrase("{folder}, where {name} works, is not a folder.", folder=folder, name=name)
        )


def _listed(rt: Runtime) -> Iterator[Path]:
    """Yield the folders in each of `projects`, but for hidden ones and links that lead out."""
    roots = [real_path(root) for root in AgentSections.of(rt.settings).projects]
    for root in roots:
        with suppress(OSError):
            for entry in sorted(root.iterdir()):
                real = real_path(entry)
                is_plain = real.name.isprintable() and "." not in (entry.name[0], real.name[:1])
                if is_plain and real.parent in roots and real.is_dir():
                    yield real
