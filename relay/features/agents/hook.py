"""One of the user's `[[hooks]]`."""

from dataclasses import dataclass

from relay.features.agents.settings import AgentSections, HookSettings
from relay.features.messages.api import Message
from relay.protocol.text import excerpt
from relay.settings.model import Settings
from relay.settings.routing import fingerprint

# No agent's name can start with this, so the two never clash in `runs`.
KEY_START = "hook:"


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
        return f"{KEY_START}{fingerprint(given.command, given.tmux, given.agent, given.folder)}"

    def matches(self, message: Message) -> bool:
        from_whom = not self.senders or message.origin_device in self.senders
        return from_whom and message.type in self.settings.accepted_types


def hooks_of(settings: Settings) -> list[Hook]:
    hooks = []
    for number, given in enumerate(AgentSections.of(settings).hooks, 1):
        target = given.command[0].rpartition("/")[2] if given.command else f"tmux {given.tmux}"
        senders = frozenset(settings.table.find(name, or_owner=True).name for name in given.senders)
        hooks.append(
            Hook(f"hook {number} ({excerpt(settings.redact(target), 40)})", given, senders)
        )
    return hooks
