"""Settings of the user's own scheduled jobs."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from relay.errors import RelayError
from relay.protocol.addresses import agent_name
from relay.protocol.text import composed, not_blank
from relay.settings.fields import (
    Arguments,
    Cron,
    NamedDevice,
    Section,
    Sections,
    Timeout,
    Type,
    distinct_names,
)

BALANCE_SEND, SETTLEMENT, GC = BUILT_IN_JOBS = ("balance-send", "settlement", "gc")


def _check_name(name: str) -> str:
    name = composed(name)
    if not (0 < len(name) <= 60 and all(char.isalnum() or char in "_-. " for char in name)):
        raise ValueError("it must be up to 60 letters, digits, spaces, '_', '-' and '.'")
    if name in BUILT_IN_JOBS:
        raise ValueError("a built-in job has that name")
    return name


def _check_table(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError('it must be like { from = "wsl", to = "mini", type = "명령", text = "…" }')
    return value


def _check_agent(address: str) -> str:
    _, slash, agent = address.partition("/")
    try:
        if slash:
            agent_name(agent)
    except RelayError:
        raise ValueError("it must be a device, or an agent's address such as wsl/api") from None
    return address


_Address = Annotated[str, AfterValidator(_check_agent)]


class SendSettings(Section):
    sender: _Address = Field(alias="from")
    to: _Address
    type: Type
    text: Annotated[str, AfterValidator(not_blank)]
    silent: bool = False


class JobSettings(Section):
    name: Annotated[str, AfterValidator(_check_name)]
    cron: Cron
    command: Arguments | None = None
    send: Annotated[SendSettings | None, BeforeValidator(_check_table)] = None
    timeout: Timeout = 3600
    catch_up: Literal["all", "latest"] = "all"

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if (self.command is None) == (self.send is None):
            raise ValueError("it must have either a command or a send")
        return self


class JobSections(Sections):
    jobs: Annotated[list[JobSettings], distinct_names("jobs")] = []

    def named_devices(self) -> Iterator[NamedDevice]:
        for number, job in enumerate(self.jobs, 1):
            if job.send:
                yield ("jobs", number, "send", "from"), job.send.sender.partition("/")[0]
                yield ("jobs", number, "send", "to"), job.send.to.partition("/")[0]
