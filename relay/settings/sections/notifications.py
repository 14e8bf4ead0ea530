"""Settings of notifications, the HTTP server and the mail classifier."""

import re
from dataclasses import dataclass
from datetime import time
from typing import Annotated, Self

from pydantic import Field, PlainSerializer, PlainValidator, SecretStr, model_validator

from relay.settings.fields import Seconds, Section, SettingsPath, Url

_TIME = r"\s*([01]?[0-9]|2[0-4])(?::([0-5][0-9]))?\s*"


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


class NotifySettings(Section):
    home: str | None = None


class HttpSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8787, ge=0, le=65535)
    token: SecretStr | None = None
    token_file: SettingsPath | None = None
    allowed_hosts: list[str] = Field(default=[])


class ClassifierSettings(Section):
    url: Url | None = None
    model: str | None = None
    api_key: SecretStr | None = None
    timeout: Annotated[Seconds, Field(gt=0, le=120)] = 20

    @model_validator(mode="after")
    def _model_has_a_server(self) -> Self:
        if self.model and not self.url:
            raise ValueError("a model needs a url, such as 'http://127.0.0.1:11434/v1'")
        return self
