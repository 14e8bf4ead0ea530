"""Claude Code. It is woken through its inbox socket, and keeps a file that says if it is busy."""

import json
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

from relay.errors import RelayError
from relay.features.agents.adapters.base import Adapter, Arrival, Caller, Equipment
from relay.features.agents.additions import Addition
from relay.features.agents.model import Agent, HookInput, Seat
from relay.features.agents.turns import Phase, Seen
from relay.runtime import Runtime
from relay.system.processes import Process

_SOCKET, _TOKEN = "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN"
_MOVED = "CLAUDE_CONFIG_DIR"
# `shell` is idle, with a command running in the background.
_PHASES = {"idle": Phase.IDLE, "shell": Phase.IDLE, "busy": Phase.WORKING, "waiting": Phase.BLOCKED}


class Claude(Adapter):
    engine, title = "claude", "Claude Code"
    events = (
        *("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "StopFailure", "Notification"),
        *("PreToolUse", "PostToolUse", "PermissionRequest"),
    )
    can_be_halted = shows_prompt_during_hook = True
    next_step = "Start it again in each project."

    def folder(self, rt: Runtime) -> Path:
        return Path(rt.environ.get(_MOVED) or rt.paths.home / ".claude")

    def additions(self, rt: Runtime, equipment: Equipment) -> list[Addition]:
        settings = self.folder(rt) / "settings.json"
        state = Path(rt.environ.get(_MOVED) or rt.paths.home) / ".claude.json"
        server = Addition(state, ("mcpServers", "relay"), equipment.server)
        allow = ("permissions", "allow")
        return [
            *equipment.hooks_in(settings),
            server,
            *(
                Addition(settings, allow, f"mcp__relay__{tool}", is_item=True, permits=server)
                for tool in equipment.tools
            ),
            Addition(self.folder(rt) / "skills/relay/SKILL.md", (), equipment.skill),
        ]

    def locate(self, said: HookInput, caller: Caller, seated: Sequence[Seat]) -> Arrival | None:
        variables = caller.variables
        pid = variables.get("CLAUDE_PID", "")
        process = Process.find(int(pid)) if pid.isdecimal() else None
        if process is None or variables.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk"):
            return None
        contact = {name: variables[name] for name in (_SOCKET, _TOKEN) if name in variables}
        if said.transcript_path:
            # A transcript is FOLDER/projects/PROJECT/ID.jsonl.
            own_folder = Path(said.transcript_path).parent.parent.parent
            contact["record"] = str(own_folder / f"sessions/{pid}.json")
        folder = variables.get("CLAUDE_PROJECT_DIR") or said.cwd
        seat = Seat(self.engine, folder, process, contact=contact)
        return Arrival(seat, variables.get("RELAY_AGENT"))

    def surrounds(self, seat: Seat, variables: Mapping[str, str]) -> bool:
        # An MCP server is told the socket, and not the pid.
        if _SOCKET in variables:
            return variables[_SOCKET] == seat.contact.get(_SOCKET)
        return variables.get("CLAUDE_PID") == str(seat.process.pid)

    def look(self, agent: Agent) -> Seen:
        try:
            record = json.loads(Path(agent.seat.contact["record"]).read_bytes())
            return Seen(_PHASES[record["status"]])
        except (OSError, ValueError, LookupError, TypeError):
            return Seen()

    def wake(self, rt: Runtime, seat: Seat, text: str) -> None:
        if _SOCKET not in seat.contact:
            raise RelayError("this Claude Code has no inbox socket. Update it, or use a tmux hook.")
        lines = (
            {"type": "auth", "token": seat.contact.get(_TOKEN)},
            {"type": "user", "message": {"role": "user", "content": text}},
        )
        try:
            with socket.socket(socket.AF_UNIX) as inbox:
                inbox.settimeout(5)
                inbox.connect(seat.contact[_SOCKET])
                inbox.sendall("".join(f"{json.dumps(line)}\n" for line in lines).encode())
        except OSError as error:
            raise RelayError(f"its inbox socket failed ({error}). Start it again.") from None
