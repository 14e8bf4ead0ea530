"""One of the user's `[[hooks]]`, and one run of it."""

import threading
from dataclasses import dataclass
from pathlib import Path

from relay.features.agents import wording
from relay.features.messages import store as messages
from relay.features.messages.directory import AGENT_VARIABLE, MESSAGE_VARIABLE
from relay.features.messages.model import Message
from relay.features.messages.views import view
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.routing import fingerprint
from relay.settings.sections.agents import HookSettings
from relay.store.changes import Signal
from relay.system.programs import Finished, run_program


@dataclass(frozen=True, eq=False)
class Hook:
    """`senders` are canonical names. `name` is how the owner recognises the hook."""

    name: str
    settings: HookSettings
    senders: frozenset[str]

    @property
    def key(self) -> str:
        """What names the hook across changes of the settings."""
        given = self.settings
        return f"hook-{fingerprint(given.command, given.tmux, given.agent, given.folder)}"

    def matches(self, message: Message) -> bool:
        from_whom = not self.senders or message.origin_device in self.senders
        return from_whom and message.type in self.settings.accepted_types


def hooks_of(settings: Settings) -> list[Hook]:
    hooks = []
    for number, given in enumerate(settings.hooks, 1):
        target = given.command[0].rpartition("/")[2] if given.command else f"tmux {given.tmux}"
        senders = frozenset(settings.table.find(name, or_owner=True).name for name in given.senders)
        hooks.append(
            Hook(f"hook {number} ({excerpt(settings.redact(target), 40)})", given, senders)
        )
    return hooks


def pid_file(rt: Runtime, key: str) -> Path:
    return rt.paths.state / f"{key}.pid"


def run_command(
    rt: Runtime, hook: Hook, message: Message, timeout: float, stop: threading.Event
) -> Finished:
    """Run a hook's program. It is ended if relay stops, or if the message's sender asks."""
    given, shown = hook.settings, view(rt, message)
    assert given.command is not None
    text = wording.as_input(shown) if given.input == "text" else shown.model_dump_json()
    with rt.db.signal(f"message {message.id}") as changed:
        changed.set()
        return run_program(
            rt.settings,
            rt.environ,
            given.command,
            stdin=f"{text}\n".encode(),
            timeout=timeout,
            cwd=given.folder,
            extra_env={MESSAGE_VARIABLE: message.id, AGENT_VARIABLE: given.agent or ""},
            stop=_Halt(rt, message.id, changed, stop),
            pid_file=pid_file(rt, hook.key),
        )


@dataclass
class _Halt:
    rt: Runtime
    message_id: str
    changed: Signal
    stop: threading.Event
    was_asked: bool = False

    def is_set(self) -> bool:
        if self.changed.block(0) and messages.is_to_stop(self.rt, self.message_id):
            self.was_asked = True
        return self.was_asked or self.stop.is_set()
