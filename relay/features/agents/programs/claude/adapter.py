"""Setting Claude Code up, and letting it join.

The mod does the driving. One callback, at the start of a conversation, names the agent even with
no daemon, and shows relay a Claude Code in which the mod does not load.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from relay import frames
from relay.features.agents.joining import names
from relay.features.agents.joining.additions import Addition
from relay.features.agents.model import Agent, Seat
from relay.features.agents.programs import unreadable
from relay.features.agents.programs.base import Callback, Equipment, Program
from relay.features.agents.programs.claude import dialect, permission
from relay.runtime import Runtime

# In the state folder: the events that a mod could not send before its program ended.
UNSENT_FOLDER = "unsent"
_MOVED = "CLAUDE_CONFIG_DIR"
_SWITCHES = ("disableAllHooks", "allowManagedHooksOnly")
_STRICTER_THAN_AUTO = ("default", "manual", "plan", "dontAsk", "acceptEdits")
_MANIFEST = {"name": "relay", "version": "1.0.0", "description": "Takes orders from relay."}


class Claude(Program):
    engine, title = dialect.ENGINE, "Claude Code"
    next_step = "Start it again in each project."

    def additions(self, rt: Runtime, equipment: Equipment) -> list[Addition]:
        settings, mod = _folder(rt) / "settings.json", self.mod_folder(rt)
        state = Path(rt.environ.get(_MOVED) or rt.paths.home) / ".claude.json"
        server = Addition(state, ("mcpServers", "relay"), equipment.server)
        allow = ("permissions", "allow")
        return [
            *equipment.callbacks_in(settings, {"SessionStart": 30}),
            server,
            *(
                Addition(settings, allow, f"mcp__relay__{tool}", is_item=True, permits=server)
                for tool in equipment.tools
            ),
            # A namesake in a project's .mcp.json would outrank relay's, and get its permissions.
            Addition(settings, ("disabledMcpjsonServers",), "relay", is_item=True, permits=server),
            Addition(_folder(rt) / "skills/relay/SKILL.md", (), equipment.skill),
            *(Addition(mod / "hooks" / name, (), text) for name, text in _modules(rt)),
            Addition(mod / "hooks/hooks.json", (), json.dumps({"modules": ["./register.js"]})),
            Addition(mod / ".claude-plugin/plugin.json", (), json.dumps(_MANIFEST)),
        ]

    def mod_folder(self, rt: Runtime) -> Path:
        return _folder(rt) / "skills/relay-mod"

    def obstacles(self, rt: Runtime, folders: Sequence[str]) -> list[str]:
        own = [Path(each, f".claude/settings{x}.json") for each in folders for x in ("", ".local")]
        found = []
        for file in dict.fromkeys([_folder(rt) / "settings.json", *own]):
            with suppress(OSError, ValueError, AttributeError):
                settings = json.loads(file.read_bytes())
                found += [
                    f"{switch} in {file} keeps its agents from joining. Switch that off."
                    for switch in _SWITCHES
                    if settings.get(switch) is True
                ]
        return found

    def respond(self, rt: Runtime, callback: Callback) -> dict[str, Any] | None:
        variables = callback.variables
        is_headless = variables.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
        if callback.event == "SessionStart" and not is_headless:
            with unreadable.reading(rt, self.engine, "hook"):
                seat = dialect.seat_of(
                    dialect.SessionInfo.model_validate_json(callback.payload), variables
                )
                # Once a program has joined, its mod reports new conversations itself.
                if seat and names.running_as(rt, seat.process) is None:
                    names.join(rt, seat, variables.get("RELAY_AGENT"))
        return None

    def command_line(self, command: Sequence[str], conversation: str | None) -> list[str]:
        if conversation is None:
            return list(command)
        # Of two `--resume`, the last counts.
        return [*(w for w in command if w != "--continue"), f"--resume={conversation}"]

    def is_permission_prompt(self, screen: str) -> bool:
        return bool(permission.PROMPT.search(screen))

    def restraints(self, rt: Runtime, seat: Seat, command: Sequence[str]) -> list[str]:
        """It keeps any mode but `bypassPermissions`, so only a stricter default needs saying."""
        if any("--permission-mode" in word or "skip-permissions" in word for word in command):
            return []
        own = [Path(seat.folder, f".claude/settings{x}.json") for x in (".local", "")]
        for file in (*own, _folder(rt) / "settings.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                mode = json.loads(file.read_bytes())["permissions"]["defaultMode"]
                return [f"--permission-mode={mode}"] if mode in _STRICTER_THAN_AUTO else []
        return []

    def is_named_in(self, seat: Seat, variables: Mapping[str, str]) -> bool:
        return variables.get("CLAUDE_PID") == str(seat.process.pid)

    async def listen(self, rt: Runtime) -> None:
        from relay.features.agents.programs.claude.link import Links

        await Links.of(rt).serve(_socket(rt))

    async def attend(self, rt: Runtime, agent: Agent) -> None:
        from relay.features.agents.programs.claude.link import Links

        await Links.of(rt).expect(agent, lambda: self._why_silent(rt, agent))

    def catch_up(self, rt: Runtime, agent: Agent) -> None:
        from relay.features.agents.programs.claude.link import read_unsent

        read_unsent(rt, agent, rt.paths.state / UNSENT_FOLDER)

    def _why_silent(self, rt: Runtime, agent: Agent) -> str:
        if obstacles := self.obstacles(rt, [agent.seat.folder]):
            return obstacles[0]
        if not (self.mod_folder(rt) / "hooks/register.js").exists():
            return (
                f"its Claude Code lacks relay's mod. Run `relay agent install` on "
                f"{rt.settings.here}, and start it again with `claude --continue`."
            )
        return (
            "relay's mod does not run in its Claude Code. Restart it with `claude --continue`. "
            "If it is older than 2.1.287, run `claude update` first."
        )


def _folder(rt: Runtime) -> Path:
    return Path(rt.environ.get(_MOVED) or rt.paths.home / ".claude")


def _modules(rt: Runtime) -> Iterator[tuple[str, str]]:
    socket, unsent = json.dumps(_socket(rt)), json.dumps(str(rt.paths.state / UNSENT_FOLDER))
    for file in sorted((files(__package__) / "mod").iterdir(), key=str):
        source = file.read_text(encoding="utf-8")
        yield file.name, source.replace('"SOCKET"', socket).replace('"UNSENT"', unsent)


def _socket(rt: Runtime) -> str:
    return str(Path(frames.socket_address(str(rt.paths.state))).with_name(frames.LINK_SOCKET_NAME))
