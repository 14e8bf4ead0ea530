"""Settings of the user's own scheduled jobs."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from relay.protocol.text import composed, is_blank
from relay.settings.fields import Arguments, Section, Timeout, Type

BALANCE_SEND, SETTLEMENT, GC = BUILT_IN_JOBS = ("balance-send", "settlement", "gc")


def _check_cron(text: str) -> str:
    from relay.protocol.cron import parse_cron

    return parse_cron(text)


Cron = Annotated[str, AfterValidator(_check_cron)]


def _check_name(name: str) -> str:
    name = composed(name)
    if not (0 < len(name) <= 60 and all(char.isalnum() or char in "_-. " for char in name)):
        raise ValueError("it must be up to 60 letters, digits, spaces, '_', '-' and '.'")
    if name in BUILT_IN_JOBS:
        raise ValueError("a built-in job has that name")
    return name


def _check_text(text: str) -> str:
    if is_blank(text):
        raise ValueError("it is empty")
    return text


def _check_table(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError('it must be like { from = "wsl", to = "mini", type = "명령", text = "…" }')
    return value


class SendSettings(Section):
    sender: str = Field(alias="from")
    to: str
    type: Type
    text: Annotated[str, AfterValidator(_check_text)]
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


def distinct_names(what: str) -> AfterValidator:
    def check(sections: list[Any]) -> list[Any]:
        names = [section.name for section in sections]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two {what} are named {twice!r}")
        return sections

    return AfterValidator(check)


Jobs = Annotated[list[JobSettings], distinct_names("jobs")]
