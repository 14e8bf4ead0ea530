"""One run of the command line, and the pieces that its commands share."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any

import click

from relay.errors import RelayError, SettingsError
from relay.faces.cli.console import Console
from relay.operations.context import Context
from relay.operations.dispatch import REMOTE_SECONDS, dispatch
from relay.operations.registry import Operation, Q, R
from relay.operations.steps import Steps, block
from relay.protocol.times import parse_duration
from relay.runtime import Runtime


@dataclass
class Session:
    """What a command gets as its first argument, through `pass_session`."""

    console: Console
    context: Context
    on: str | None = None
    timeout: float = REMOTE_SECONDS

    @classmethod
    def begin(cls, rt: Runtime, console: Console, **context: Any) -> "Session":
        """Start a session whose operations talk to `console`."""
        return cls(console, Context(rt, console.warn, console.progress, console.gone, **context))

    @property
    def rt(self) -> Runtime:
        return self.context.rt

    def local(self, at: datetime, form: str = "%F %R") -> str:
        """Write a time for a person: in `timezone` if they have set one, else in the machine's."""
        return at.astimezone(self._zone).strftime(form)

    @cached_property
    def _zone(self) -> tzinfo | None:
        try:
            settings = self.rt.settings
        except SettingsError:  # `service logs` and `restore` are needed most when these are wrong.
            return None
        return settings.zone if "timezone" in settings.model_fields_set else None

    def run(self, operation: Operation[Q, R], /, **fields: Any) -> R:
        """Run an operation, on another device if `--on` says so. None means not given."""
        return block(self.steps(operation, **fields))

    def steps(self, operation: Operation[Q, R], /, **fields: Any) -> Steps[R]:
        """Like `run`, for a command that the daemon runs, where waiting must hold no thread."""
        given = {name: value for name, value in fields.items() if value is not None}
        return dispatch(operation, self.context, given, on=self.on, timeout=self.timeout)


class Duration(click.ParamType[float]):
    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return parse_duration(str(value))
        except RelayError as error:
            self.fail(str(error), param, ctx)


DURATION = Duration()
pass_session = click.make_pass_decorator(Session)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
