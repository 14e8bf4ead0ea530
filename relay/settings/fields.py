"""Building blocks for the sections of the settings."""

from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

from relay.errors import RelayError
from relay.protocol.addresses import agent_name
from relay.protocol.header import MessageType, parse_type
from relay.protocol.text import composed
from relay.protocol.times import parse_duration
from relay.settings.sources import Sources

if TYPE_CHECKING:
    from relay.settings.model import Settings

# The sources of the settings that are being validated.
LOADING: ContextVar[Sources] = ContextVar("loading")


NamedDevice = tuple[tuple[str | int, ...], str | None]


class Section(BaseModel):
    """A table of the TOML file. Errors never quote a value, which may be a secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Sections(BaseModel):
    """The top-level keys that one feature adds. The settings in force inherit from all of these."""

    model_config = ConfigDict(defer_build=True)

    @classmethod
    def of(cls, settings: BaseModel) -> Self:
        assert isinstance(settings, cls)
        return settings

    def named_devices(self) -> Iterator[NamedDevice]:
        """Yield each key that may name a device, with its value, so that loading checks it."""
        yield from ()

    def check(self, settings: "Settings") -> None:
        """Raise SettingsError for a value that is wrong only in view of the other settings."""

    def named_data(self) -> list[Path | None]:
        """Return where the feature is told to keep data, which a backup may not reach."""
        return []


def _resolve(path: Path) -> Path:
    return LOADING.get().paths.resolve(path)


def _check_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or " " in url.strip():
        raise ValueError("it must be a URL that starts with http:// or https://")
    if parts.username or parts.query:
        raise ValueError("it must be a plain URL, with no user name and no query")
    return url.strip().rstrip("/")


def _read_duration(value: object) -> object:
    try:
        return parse_duration(value) if isinstance(value, str) else value
    except RelayError:
        raise ValueError("it must be a duration such as 30, '10m' or '2h'") from None


def as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _check_command(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('it must be a list such as ["program", "argument"]; no shell reads it')
    return value


def _read_type(word: object) -> MessageType:
    try:
        return parse_type(str(word))
    except RelayError:
        raise ValueError(f"it must be one of {', '.join(MessageType)}") from None


def _read_agent(spelling: str) -> str:
    try:
        return agent_name(spelling)
    except RelayError:
        raise ValueError("it must be an agent's name, such as 'api', with no device") from None


AgentName = Annotated[str, AfterValidator(_read_agent)]
SettingsPath = Annotated[Path, AfterValidator(_resolve)]
Url = Annotated[str, AfterValidator(_check_url)]
Seconds = Annotated[float, BeforeValidator(_read_duration)]
Name = Annotated[str, StringConstraints(pattern=r"\S", max_length=200), AfterValidator(composed)]
Names = Annotated[list[Name], BeforeValidator(as_list), Field(min_length=1)]
Arguments = Annotated[list[str], BeforeValidator(_check_command), Field(min_length=1)]
Timeout = Annotated[Seconds, Field(gt=0, le=86400)]
Type = Annotated[MessageType, BeforeValidator(_read_type)]


def _check_cron(text: str) -> str:
    from relay.protocol.cron import parse_cron

    return parse_cron(text)


Cron = Annotated[str, AfterValidator(_check_cron)]


def distinct_names(what: str) -> AfterValidator:
    def check(sections: list[Any]) -> list[Any]:
        names = [section.name for section in sections]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two {what} are named {twice!r}")
        return sections

    return AfterValidator(check)
