"""Looking at messages without changing them."""

from typing import Literal

from pydantic import Field

from relay.features.messages import store
from relay.features.messages.model import WireMessage
from relay.features.messages.orders import expiry
from relay.features.messages.views import IdRequest, MessageDetails, Messages, details, view
from relay.operations.context import Context
from relay.operations.models import Request, Result
from relay.operations.registry import Endpoint, operation
from relay.protocol.addresses import parse_address
from relay.protocol.header import parse_type
from relay.runtime import Runtime


class HistoryRequest(Request):
    limit: int = Field(20, ge=1, le=1000)
    search: str | None = Field(None, max_length=500, description="Text that it must contain.")
    sender: str | None = Field(None, alias="from")
    recipient: str | None = Field(None, alias="to")
    type: str | None = None
    state: Literal["WAITING", "COMPLETED", "FAILED"] | None = None
    open: bool = Field(False, description="Only orders that are still open.")
    before: str | None = Field(None, description="Only messages older than the one with this id.")

    def wanted(self, rt: Runtime) -> store.Search:
        equal = {"type": self.type and parse_type(self.type).value, "state": self.state}
        for given, columns in (
            (self.sender, ("sender", "from_agent")),
            (self.recipient, ("recipient", "to_agent")),
        ):
            if given:
                address = parse_address(given, rt.settings.table, or_owner=True)
                equal |= zip(columns, address, strict=True)
        return store.Search(self.search, self.before, self.open, equal)


@operation(
    "messages.show",
    read_only=True,
    tool="show",
    remote=True,
    command="show",
    chat=True,
    page=True,
    http=Endpoint("POST", "/api/messages/show"),
)
def show(context: Context, request: IdRequest) -> MessageDetails:
    """Look at one message: its state, what has happened to it, and why it is stuck if it is."""
    expiry.settle(context.rt)
    return details(context.rt, store.find(context.rt, request.id))


@operation(
    "messages.history",
    remote=True,
    read_only=True,
    tool="history",
    chat=True,
    page=True,
    command="history",
)
def history(context: Context, request: HistoryRequest) -> Messages:
    """List recent messages, newest first, to find an id or to see what was said."""
    rt = context.rt
    expiry.settle(rt)
    found = store.search(rt, request.wanted(rt), request.limit)
    return Messages(messages=[view(rt, message) for message in found])


class Whereabouts(Result):
    """All that a device knows of who has a 명령. With no `order`, it does not know it."""

    order: WireMessage | None = None
    attempt: int = 1
    has_ended: bool = False


@operation("messages.whereabouts", remote=True, read_only=True)
def whereabouts(context: Context, request: IdRequest) -> Whereabouts:
    """Say who has a 명령, for a device that was restored from a backup."""
    if (order := store.get(context.rt, request.id)) is None:
        return Whereabouts()
    has_ended = order.status.detail in ("answered", "cancelled")
    wire = WireMessage.model_validate(order.to_wire() | {"text": ""})
    return Whereabouts(order=wire, attempt=order.attempt, has_ended=has_ended)
