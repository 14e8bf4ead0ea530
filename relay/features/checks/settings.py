"""Settings of the checks, which raise an alert when a ping does not come."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from relay.protocol.text import composed
from relay.protocol.times import HOUR, LONGEST
from relay.settings.fields import Cron, NamedDevice, Seconds, Section, Sections, distinct_names


def _check_name(name: str) -> str:
    name = composed(name)
    if not (0 < len(name) <= 60 and all(char.isalnum() or char in "_-" for char in name)):
        raise ValueError("it must be up to 60 letters, digits, '_' and '-'")
    return name


class CheckSettings(Section):
    name: Annotated[str, AfterValidator(_check_name)]
    device: str | None = None
    every: Annotated[Seconds, Field(ge=1, le=LONGEST)] | None = None
    cron: Cron | None = None
    grace: Annotated[Seconds, Field(ge=0, le=LONGEST)] = HOUR

    @model_validator(mode="after")
    def _one_timetable(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError('it must have either a period, such as every = "1d", or a cron line')
        return self


class CheckSections(Sections):
    checks: Annotated[list[CheckSettings], distinct_names("checks")] = []

    def named_devices(self) -> Iterator[NamedDevice]:
        for number, check in enumerate(self.checks, 1):
            yield ("checks", number, "device"), check.device
