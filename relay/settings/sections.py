"""The sections that belong to no feature: the mailbox, MCP, HTTP and the quiet hours."""

import re
from dataclasses import dataclass
from datetime import time
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, SecretStr

from relay.settings.fields import Seconds, Section, SettingsPath, as_list

_TIME = r"\s*([01]?[0-9]|2[0-4])(?::([0-5][0-9]))?\s*"


class MailboxSettings(Section):
    read_seconds: Annotated[Seconds, Field(ge=0.1, le=600)] = 5
    check_seconds: Annotated[Seconds, Field(ge=0.1, le=3600)] = 30


class McpSettings(Section):
    allow_folders: Annotated[list[SettingsPath], BeforeValidator(as_list)] = []


@dataclass(frozen=True)
class DailySpan:
    """A stretch of every day, which may cross midnight."""

    start: time
    end: time

    @classmethod
    def parse(cls, text: object) -> Self:
        """Read `23:00-07:00`, or just `23-7`."""
        match = re.fullmatch(f"{_TIME}[-–—~]{_TIME}", str(text))
        if match is None:
            raise ValueError("it must be two times of day, such as '23:00-07:00'")
        numbers = [int(part or 0) for part in match.groups()]
        return cls(time(numbers[0] % 24, numbers[1]), time(numbers[2] % 24, numbers[3]))

    def __contains__(self, now: time) -> bool:
        if self.start < self.end:
            return self.start <= now < self.end
        return not self.end <= now < self.start

    def __str__(self) -> str:
        return f"{self.start:%H:%M}-{self.end:%H:%M}"


QuietHours = Annotated[DailySpan, PlainValidator(DailySpan.parse), PlainSerializer(str)]


class HttpSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8787, ge=0, le=65535)
    token: SecretStr | None = None
    token_file: SettingsPath | None = None
    allowed_hosts: list[str] = Field(default=[])
