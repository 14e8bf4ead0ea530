"""Codex. It is woken by `codex queue`, and its transcript says whether a turn is running.

By default its terminals share one background server. The hooks are then that server's children,
and have the environment of whichever terminal started it.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from relay import __version__
from relay.errors import RelayError
from relay.features.agents.adapters.base import Adapter, Arrival, Caller, Equipment, transcript_tail
from relay.features.agents.additions import Addition
from relay.features.agents.model import Agent, HookInput, Seat
from relay.features.agents.turns import Phase, Seen
from relay.runtime import Runtime
from relay.system.processes import Process, ask_ps
from relay.system.programs import run_program

if TYPE_CHECKING:
    import psutil

_HEADLESS = {"exec", "e", "review", "mcp-server"}
_CONTROL_SOCKET = "app-server-control/app-server-control.sock"
_TURN_MARK = re.compile(rb'"payload":\{"type":"(task_started|task_complete|turn_aborted)".*')


class Codex(Adapter):
    engine, title = "codex", "Codex"
    events = (
        *("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "Interrupt"),
        *("PreToolUse", "PostToolUse", "PermissionRequest"),
    )
    first_prompt = ("relay has started you, and will send you work. Say that you are ready.",)
    next_step = "Start it again, and trust the hooks when it asks. It joins with its first prompt."

    def folder(self, rt: Runtime) -> Path:
        return Path(rt.environ.get("CODEX_HOME") or rt.paths.home / ".codex")

    def additions(self, rt: Runtime, equipment: Equipment) -> list[Addition]:
        settings, keys = self.folder(rt) / "config.toml", ("mcp_servers", "relay")
        server = Addition(settings, keys, equipment.server)
        return [
            *equipment.hooks_in(self.folder(rt) / "hooks.json"),
            server,
            *(
                Addition(
                    settings, (*keys, "tools", tool, "approval_mode"), "approve", permits=server
                )
                for tool in equipment.tools
            ),
            Addition(rt.paths.home / ".agents/skills/relay/SKILL.md", (), equipment.skill),
        ]

    def locate(self, said: HookInput, caller: Caller, seated: Sequence[Seat]) -> Arrival | None:
        import psutil

        with suppress(psutil.Error, StopIteration):
            parent = psutil.Process(caller.parent_pid)
            host = next(each for each in (parent, *parent.parents()) if _is_codex(each))
            if _HEADLESS.intersection(host.cmdline()):
                return None
            contact = {"program": host.exe(), "CODEX_HOME": caller.variables.get("CODEX_HOME", "")}
            is_served = "app-server" in host.cmdline()
            contact |= {"control": _CONTROL_SOCKET} if is_served else {}
            own = _terminal_of(said, seated) if is_served else host
            if process := Process.find((own or host).pid):
                seat = Seat(self.engine, said.cwd, process, own is None, contact=contact)
                return Arrival(seat, own.environ().get("RELAY_AGENT") if own else None)
        return None

    def surrounds(self, seat: Seat, variables: Mapping[str, str]) -> bool:
        return variables.get("CODEX_THREAD_ID") == seat.conversation

    def look(self, agent: Agent) -> Seen:
        if not (marks := list(_TURN_MARK.finditer(transcript_tail(agent.seat)))):
            return Seen()
        if marks[-1][1] == b"task_started":
            # A transcript does not show an open approval.
            return Seen(agent.standing.phase if agent.standing.in_turn else Phase.WORKING)
        # No hook fires when the API fails.
        with suppress(ValueError, LookupError, TypeError):
            failure = json.loads(b"{" + marks[-1][0])["payload"]["error"]["message"]
            return Seen(Phase.IDLE, f"its turn failed: {failure}")
        return Seen(Phase.IDLE)

    def wake(self, rt: Runtime, seat: Seat, text: str) -> None:
        # An upgrade may have removed the file that the running copy came from.
        program = seat.contact["program"] if os.path.exists(seat.contact["program"]) else "codex"
        command = [program, "queue", f"--thread={seat.conversation}", f"--message={text}"]
        home = {"CODEX_HOME": seat.contact["CODEX_HOME"] or str(rt.paths.home / ".codex")}
        done = run_program(rt.settings, rt.environ, command, timeout=15, extra_env=home)
        if done.code != 0:
            raise RelayError(f"`codex queue` {done.problem()}")
        if _TURN_MARK.findall(transcript_tail(seat))[-1:] == [b"turn_aborted"]:
            control = seat.contact.get("control")
            socket = control and os.path.realpath(os.path.join(home["CODEX_HOME"], control))
            if not (socket and _restart_queue(socket, seat.conversation)):
                raise RelayError(
                    "since Escape was pressed, Codex holds its queue. Type any prompt there, or "
                    "quit it and start it again."
                )


def _restart_queue(socket: str, conversation: str) -> bool:
    """Have the background server go on with a queue that Escape has paused."""
    import asyncio

    import aiohttp

    hello = {"clientInfo": {"name": "relay", "version": __version__}}
    calls = {
        "initialize": hello | {"capabilities": {"experimentalApi": True}},
        "thread/queue/start": {"threadId": conversation},
    }

    async def ask() -> bool:
        async with (
            asyncio.timeout(5),
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(socket)) as session,
            session.ws_connect("http://localhost/") as server,
        ):
            for method, params in calls.items():
                await server.send_json({"id": method, "method": method, "params": params})
                while (answer := await server.receive_json()).get("id") != method:
                    pass
        return "result" in answer

    try:
        return asyncio.run(ask())
    except (aiohttp.ClientError, OSError, TypeError, ValueError):
        return False


def _is_codex(process: "psutil.Process") -> bool:
    return process.name().partition("-")[0] == "codex"


def _terminal_of(said: HookInput, seated: Sequence[Seat]) -> "psutil.Process | None":
    """Find the terminal of a conversation that the server runs. Nothing links the two, so take
    one in its folder: one that is not an agent yet, unless this is a `/clear`, and of several the
    one that was last typed in.
    """
    import psutil

    taken, found = {seat.process.pid for seat in seated}, []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if (
                _is_codex(process)
                and not {*_HEADLESS, "app-server"}.intersection(process.cmdline())
                and os.path.samefile(process.cwd(), said.cwd)
            ):
                fits = (process.pid in taken) == (said.source == "clear")
                # psutil knows only the terminals that were open when it was first asked.
                terminal = Path("/dev", ask_ps(process.pid, "tty") or "?")
                found.append((fits, terminal.stat().st_atime, process.pid))
    return psutil.Process(max(found)[-1]) if found else None
