"""Setting Codex up, letting it join, and the callbacks that it needs with or without its server."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from relay.features.agents import permissions, prompts, store, tracker
from relay.features.agents.events import Blocked, Halted, Leaving, Left, Unblocked
from relay.features.agents.joining import names, toml_text
from relay.features.agents.joining.additions import Addition
from relay.features.agents.model import Agent, Purpose, Seat
from relay.features.agents.programs import unreadable
from relay.features.agents.programs.base import Callback, Equipment, Program
from relay.features.agents.programs.codex import (
    ENGINE,
    approvals,
    processes,
    resumed,
    resuming,
    serverless,
    transcript,
)
from relay.features.messages.api import get_message, is_paused
from relay.operations.steps import block
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.system.processes import uptime

# Codex asks its user to trust a callback again if this changes. It allows SessionEnd only 3 s.
_TIMEOUTS = {
    "SessionStart": 30,
    "SessionEnd": 3,
    "UserPromptSubmit": 30,
    "PreToolUse": 30,
    "PostToolUse": 30,
    "PermissionRequest": int(DAY),
}
Output = dict[str, Any] | None


def _as_fields(given: object) -> object:
    return given if isinstance(given, dict) else {"input": given}


class CallbackInput(LazyModel):
    """The JSON that every callback gets."""

    hook_event_name: str
    session_id: str = Field(pattern=r"^[\w-]{1,100}$")
    cwd: str
    transcript_path: str | None = None
    source: str | None = None
    reason: str | None = None
    turn_id: str = ""
    # Set in the events of a subagent.
    agent_id: str | None = None


class _Prompt(LazyModel):
    turn_id: str
    prompt: str


class _Permission(LazyModel):
    tool_name: str
    tool_input: Annotated[dict[str, Any], BeforeValidator(_as_fields)]


class Codex(Program):
    engine, title = ENGINE, "Codex"
    next_step = "Start it again, and trust the hooks when it asks. It joins with its first prompt."

    def additions(self, rt: Runtime, equipment: Equipment) -> list[Addition]:
        settings, keys = _folder(rt) / "config.toml", ("mcp_servers", "relay")
        server = Addition(settings, keys, equipment.server)
        return [
            *equipment.callbacks_in(_folder(rt) / "hooks.json", _TIMEOUTS),
            server,
            *(
                Addition(
                    settings, (*keys, "tools", tool, "approval_mode"), "approve", permits=server
                )
                for tool in equipment.tools
            ),
            Addition(rt.paths.home / ".agents/skills/relay/SKILL.md", (), equipment.skill),
        ]

    def obstacles(self, rt: Runtime, folders: Sequence[str]) -> list[str]:
        match _settings(rt):
            case {"features": {"hooks": False}}:
                file = _folder(rt) / "config.toml"
                return [f"features.hooks in {file} keeps its agents from joining. Switch that on."]
        return []

    def respond(self, rt: Runtime, callback: Callback) -> Output:
        output = None
        with unreadable.reading(rt, self.engine, f"{callback.event} hook"):
            said = CallbackInput.model_validate_json(callback.payload)
            if agent := _speaker(rt, said, callback):
                output = _respond(rt, agent, said, callback.payload)
        return output

    def command_line(self, command: Sequence[str], conversation: str | None) -> list[str]:
        if conversation is None:
            return [*command, processes.FIRST_PROMPT]
        own = [word for word in command if word not in ("resume", "--last")]
        return [*own, "resume", conversation, processes.FIRST_PROMPT]

    def is_permission_prompt(self, screen: str) -> bool:
        return bool(approvals.PROMPT.search(screen))

    def restraints(self, rt: Runtime, seat: Seat, command: Sequence[str]) -> list[str]:
        return resuming.restraints(_settings(rt), seat, command)

    def is_named_in(self, seat: Seat, variables: Mapping[str, str]) -> bool:
        # An MCP server is told which conversation calls it only in each call.
        return seat.conversation == (
            variables.get("mcp.threadId") or variables.get("CODEX_THREAD_ID")
        )

    async def attend(self, rt: Runtime, agent: Agent) -> None:
        if agent.seat.server:
            from relay.features.agents.programs.codex import server

            await server.attend(rt, agent)
        else:
            await serverless.attend(rt, agent)

    async def listen(self, rt: Runtime) -> None:
        await resumed.watch(rt)

    def catch_up(self, rt: Runtime, agent: Agent) -> None:
        """Codex does not say that its terminal was closed, nor, with a server, that it was quit.

        So only the end of the machine or of the server counts as a crash, after which relay may
        start it again unasked.
        """
        server = agent.seat.server
        if not server:
            transcript.catch_up(rt, agent)
        if agent.standing.since > rt.now() - uptime() and (not server or server.is_alive()):
            tracker.record(rt, agent, Left(Leaving.CLOSED))


def _folder(rt: Runtime) -> Path:
    return Path(rt.environ.get("CODEX_HOME") or rt.paths.home / ".codex")


def _settings(rt: Runtime) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return toml_text.parse((_folder(rt) / "config.toml").read_text(encoding="utf-8-sig"))
    return {}


def _speaker(rt: Runtime, said: CallbackInput, callback: Callback) -> Agent | None:
    """Return the agent whose conversation this is, with all that it has done so far recorded."""
    running = store.running(rt)
    agent = next((each for each in running if each.seat.conversation == said.session_id), None)
    # A conversation is compacted in the middle of a turn, and goes on.
    is_new = said.hook_event_name == "SessionStart" and said.source != "compact"
    # The server loads it again after relay has emptied it.
    if agent and (server := agent.seat.server) and server.is_alive():
        is_new = is_new and not agent.seat.process.is_alive()
    if not said.agent_id and (is_new or (said.hook_event_name == "UserPromptSubmit" and not agent)):
        found = processes.locate(callback, said.cwd, running, is_cleared=said.source == "clear")
        if found is None:
            return None
        home = callback.variables.get("CODEX_HOME") or str(rt.paths.home / ".codex")
        contact = {"home": home, "program": found.program, "transcript": said.transcript_path or ""}
        seat = Seat(ENGINE, said.cwd, found.own, said.session_id, found.server, contact)
        return names.join(rt, seat, found.wish, notes=transcript.at_end(seat))
    return transcript.catch_up(rt, agent) if agent and not agent.seat.server else agent


def _respond(rt: Runtime, agent: Agent, said: CallbackInput, payload: bytes) -> Output:
    match said.hook_event_name:
        # After these two reasons, the same program opens another conversation.
        case "SessionEnd" if not (said.agent_id or said.reason in ("clear", "resume")):
            is_emptied = agent.seat.server and any(
                offer.purpose is Purpose.COMMAND for offer in agent.standing.offers
            )
            if not is_emptied:
                tracker.record(rt, agent, Left(Leaving.QUIT))
        case "UserPromptSubmit" if not (said.agent_id or agent.seat.server):
            return _admit(rt, agent, _Prompt.model_validate_json(payload))
        case "PreToolUse" if stopped := permissions.stopped_in_turn(rt, agent):
            why = prompts.halt(stopped)
            return _specific(said, permissionDecision="deny", permissionDecisionReason=why)
        case "PostToolUse" if not (said.agent_id or agent.seat.server):
            if added := serverless.additions(rt, agent.name, said.turn_id):
                return _specific(said, additionalContext=added)
        case "PermissionRequest":
            decision = _decide(rt, agent, said, _Permission.model_validate_json(payload))
            return decision and _specific(said, decision=decision)
    return None


def _admit(rt: Runtime, agent: Agent, said: _Prompt) -> Output:
    """Nothing can take a prompt out of Codex's queue, so one that was withdrawn is refused here."""
    event = prompts.heard(said.turn_id, said.prompt)
    with rt.db.transaction():
        for message_id in event.subjects:
            if not _is_wanted(rt, agent.name, message_id):
                tracker.record(rt, agent, Halted(message_id))
                return {"decision": "block", "reason": prompts.refusal(message_id)}
        tracker.record(rt, agent, event)
    return None


def _is_wanted(rt: Runtime, name: str, message_id: str) -> bool:
    agent, message = store.get(rt, name), get_message(rt, message_id)
    if agent is None or message is None or message.stop_requested:
        return False
    if (offer := agent.standing.offer) and offer.message_id == message_id:
        return message.is_unfinished and not is_paused(rt)
    # One that was slow to begin already counts as taken.
    if message.is_order:
        return any((run.order, run.turn) == (message_id, None) for run in store.live_runs(rt, name))
    return message.taken_at is not None


def _decide(rt: Runtime, agent: Agent, caller: CallbackInput, said: _Permission) -> Output:
    # The server asks next, but tells the daemon nothing of a subagent's prompts.
    is_served = agent.seat.server and said.tool_name in approvals.SERVED_TOOLS
    if is_served and not caller.agent_id and rt.daemon_is_running():
        return None
    # The callback runs before an automatic reviewer, where no person would have been asked.
    if agent.notes.get("reviewer", "user") != "user":
        return None
    ask = permissions.Ask(
        new_id(), approvals.in_callback(said.tool_name, said.tool_input), shows_meanwhile=False
    )
    wait, decision = permissions.blocked(rt, agent, ask), None
    try:
        tracker.record(rt, agent, wait)
        decision = block(permissions.decide(rt, agent.name, ask))
    finally:
        # The server tells of a prompt at the keyboard by itself.
        shown = [] if decision or agent.seat.server else [Blocked(transcript.KEYBOARD, wait.what)]
        tracker.record(rt, agent, *shown, Unblocked(ask.key))
    if decision is None:
        return None
    return (
        {"behavior": "allow"}
        if decision.allow
        else {"behavior": "deny", "message": decision.message}
    )


def _specific(said: CallbackInput, **fields: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": said.hook_event_name, **fields}}
