"""What an agent's program reports of its usage, as other devices and people see it."""

from datetime import datetime
from typing import Self

from relay.features.agents.events import Measured
from relay.operations.models import Result
from relay.protocol.times import HOUR, moment

_COARSE_PERCENT = 10


class UsageWindow(Result):
    """`name` is the window's length, such as `5h`."""

    name: str
    percent: int
    resets_at: datetime | None = None


class Usage(Result):
    """`context` is how full the conversation is, in percent."""

    windows: list[UsageWindow] = []
    context: int | None = None
    model: str | None = None
    # The names that the command `model` takes.
    models: list[str] = []

    @classmethod
    def of(cls, measured: Measured) -> Self:
        windows = [
            UsageWindow(
                name=each.name,
                percent=round(each.percent),
                resets_at=moment(round(each.resets_at)) if each.resets_at else None,
            )
            for each in measured.windows or ()
        ]
        context = None if measured.context is None else round(measured.context)
        models = list(measured.models or ())
        return cls(windows=windows, context=context, model=measured.model, models=models)

    def as_of(self, now: float) -> Self:
        """Return it with the windows emptied that have reset since the program reported them."""
        windows = [
            UsageWindow(name=each.name, percent=0)
            if each.resets_at and each.resets_at.timestamp() <= now
            else each
            for each in self.windows
        ]
        return self.model_copy(update={"windows": windows})

    def gist(self) -> object:
        """Return what changes only when that is worth telling the other devices."""
        windows = [
            (w.name, w.percent // _COARSE_PERCENT, w.resets_at and w.resets_at.timestamp() // HOUR)
            for w in self.windows
        ]
        context = None if self.context is None else self.context // _COARSE_PERCENT
        return windows, context, self.model, self.models
