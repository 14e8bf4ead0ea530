"""One run of the command line, and the pieces that its commands share."""

from dataclasses import dataclass
from typing import Any

import click

from relay.cli.console import Console
from relay.errors import RelayError
from relay.operations.base import Context, Operation, Q, R
from relay.operations.remote import DEADLINE_SECONDS, invoke
from relay.protocol.times import parse_duration
from relay.runtime import Runtime


@dataclass
class Session:
    """What a command gets as its first argument, through `pass_session`."""

    console: Console
    context: Context
    on: str | None = None
    timeout: float = DEADLINE_SECONDS

    @classmethod
    def begin(cls, rt: Runtime, console: Console, **context: Any) -> "Session":
        """Start a session whose operations talk to `console`."""
        return cls(console, Context(rt, console.warn, console.progress, console.gone, **context))

    @property
    def rt(self) -> Runtime:
        return self.context.rt

    def run(self, operation: Operation[Q, R], home: str | None = None, /, **fields: Any) -> R:
        """Run an operation where `--on` says, else on `home`, else here. None means not given."""
        given = {name: value for name, value in fields.items() if value is not None}
        request = operation.parse(given)
        return invoke(operation, self.context, request, on=self.on or home, timeout=self.timeout)


class Duration(click.ParamType[float]):
    name = "seconds"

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
