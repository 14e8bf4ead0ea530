"""Settings of agents and hooks."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from relay.errors import SettingsError
from relay.protocol.addresses import nearest_agent_name, parse_address
from relay.protocol.devices import OWNER, fold
from relay.protocol.header import MessageType
from relay.protocol.text import not_blank
from relay.settings.fields import (
    AgentName,
    Arguments,
    NamedDevice,
    Names,
    Section,
    Sections,
    SettingsPath,
    Timeout,
    Type,
    as_list,
)
from relay.settings.model import Settings

# Shells, and the programs that tmux names while a shell runs behind them.
_SHELLS = re.compile(
    r"-?((a|ba|c|da|fi|k|mk|ok|pdk|rba|tc|ya|z|xon|elvi|pw|o|y)?sh|nu|powershell|cmd|busybox"
    r"|ssh|mosh-client|su|sudo|doas|login|script|screen|tmux|wsl)(\.exe|-?[0-9.]+)?",
    re.IGNORECASE,
)


def _check_pane(target: str) -> str:
    if not re.fullmatch(r"[^\x00-\x1f;]+", target):
        raise ValueError("it must name a pane, such as 'agent' or 'agent:0.1'")
    return target


def _check_program(name: str) -> str:
    if not re.fullmatch(r"[\w.+@-]{1,64}", name):
        raise ValueError("it must be a bare name, as tmux's #{pane_current_command} shows it")
    if _SHELLS.fullmatch(name):
        raise ValueError("it is a shell or leads to one, and a shell would run the message's text")
    return name


def _check_heir(address: str) -> str:
    device, _, agent = address.partition("/")
    if not (device and agent) or nearest_agent_name(agent) != agent:
        raise ValueError("it must be an agent's address, such as wsl/api-codex")
    return address


Programs = Annotated[list[Annotated[str, AfterValidator(_check_program)]], BeforeValidator(as_list)]
Roles = Annotated[
    list[Annotated[str, AfterValidator(not_blank), AfterValidator(fold)]], BeforeValidator(as_list)
]
Types = Annotated[list[Type], BeforeValidator(as_list), Field(min_length=1)]


class AgentSettings(Section):
    """`api = "wsl"` is short for a table with only its device."""

    device: str
    command: Arguments | None = None
    protocol: Literal["acp"] | None = None
    folder: SettingsPath | None = None
    autostart: bool = False
    fallback: Annotated[
        list[Annotated[str, AfterValidator(_check_heir)]], BeforeValidator(as_list)
    ] = []
    # The board gives it the items that name one of these.
    roles: Roles = []

    @property
    def program(self) -> str:
        """The name of the command's program, looking past `env` and its variables."""
        names = (word.rpartition("/")[2] for word in self.command or () if "=" not in word)
        return next((name for name in names if name != "env"), "")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, given: object) -> object:
        return {"device": given} if isinstance(given, str) else given

    @model_serializer(mode="wrap")
    def _to_short_form(self, whole: SerializerFunctionWrapHandler) -> Any:
        return self.device if self.model_fields_set == {"device"} else whole(self)

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        if self.autostart and not self.command:
            raise ValueError('autostart needs a command, such as command = ["claude"]')
        if self.protocol and not self.command:
            raise ValueError('protocol needs a command, such as command = ["opencode", "acp"]')
        return self


class HookSettings(Section):
    agent: AgentName | None = None
    command: Arguments | None = None
    input: Literal["json", "text"] = "json"
    folder: SettingsPath | None = None
    reply: bool = False
    tmux: Annotated[str, AfterValidator(_check_pane)] | None = None
    program: Programs = Field(default_factory=list)
    prompt: str | None = None
    socket: SettingsPath | None = None
    types: Types = Field(default_factory=list)
    senders: Names = Field(default_factory=list, alias="from")
    timeout: Timeout = 300
    tries: int = Field(4, ge=1, le=1000)

    @property
    def accepted_types(self) -> list[MessageType]:
        return self.types or ([MessageType.ORDER] if self.reply else list(MessageType))

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if (self.command is None) == (self.tmux is None):
            raise ValueError("it must have either a command or a tmux pane")
        if self.tmux and not self.program:
            raise ValueError('a tmux hook must name its program, such as program = "claude"')
        if self.command and (self.program or self.socket or self.prompt):
            raise ValueError("program, prompt and socket belong to a tmux hook")
        if self.tmux and (self.reply or self.folder or self.input != "json"):
            raise ValueError("input, folder and reply belong to a hook with a command")
        if self.reply and self.accepted_types != [MessageType.ORDER]:
            raise ValueError("only a 명령 can be replied to, so leave out types")
        return self


class AgentSections(Sections):
    agents: dict[str, AgentSettings] = {}
    hooks: list[HookSettings] = []
    # Each folder in these is a project, in which an agent can be started by its name.
    projects: Annotated[list[SettingsPath], BeforeValidator(as_list)] = []
    fallback_after: Timeout = 600

    def named_devices(self) -> Iterator[NamedDevice]:
        for name, given in self.agents.items():
            yield ("agents", name), given.device
            for place, address in enumerate(given.fallback, 1):
                yield ("agents", name, "fallback", place), address.partition("/")[0]
        for number, hook in enumerate(self.hooks, 1):
            for place, sender in enumerate(hook.senders, 1):
                if fold(sender) not in (OWNER.name, OWNER.emoji):
                    yield ("hooks", number, "from", place), sender

    def check(self, settings: Settings) -> None:
        for name, given in self.agents.items():
            own = settings.device_named(given.device), nearest_agent_name(name)
            if any(parse_address(each, settings.table) == own for each in given.fallback):
                where = f"agents.{name}.fallback (from {settings.origin('agents', name)})"
                raise SettingsError(f"{where} names the agent itself. Name another.")


def local_agents(settings: Settings) -> dict[str, AgentSettings]:
    """Return those of `[agents]` that live on this device, by their names in addresses."""
    return {
        nearest_agent_name(name): given
        for name, given in AgentSections.of(settings).agents.items()
        if settings.device_named(given.device, "agents", name) == settings.here
    }
