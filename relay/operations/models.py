"""What goes into an operation, and what comes out."""

from pydantic import ConfigDict, ValidationError

from relay.errors import RelayError
from relay.protocol.lazy import LazyModel


class LocalOnly:
    """Marks a field, in `Annotated`, that only a caller on this machine may set."""


class Request(LazyModel):
    """An operation's input. Its fields' descriptions reach MCP clients."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    def waits(self) -> float:
        """How long the operation may block on purpose. A remote call gets that much more time."""
        return 0


class Nothing(Request):
    """The input of an operation that takes none."""


class Result(LazyModel):
    """An operation's output. Unknown fields are ignored, since a newer peer may have made it."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)


def explain(error: ValidationError) -> RelayError:
    """Put the first fault of some input into one sentence that does not quote it."""
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"])) or None
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    if first["type"] == "string_unicode":
        cause = "it is not valid UTF-8; convert it with iconv"
    return RelayError(
        f"{name}: {cause[:1].lower()}{cause[1:]}." if name else f"{cause}.", field=name
    )
