"""Changing one's mind: about one message, or about all the work."""

from pydantic import Field

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.holding import brake
from relay.features.messages.model import Message
from relay.features.messages.operations.send import warn_if_stranded
from relay.features.messages.orders import cancellation, expiry, succession
from relay.features.messages.sending import guards, sender
from relay.features.messages.views import IdRequest, MessageView, view
from relay.operations.context import Context
from relay.operations.models import Nothing, Result
from relay.operations.registry import Endpoint, operation
from relay.protocol.addresses import parse_address
from relay.protocol.devices import OWNER
from relay.protocol.language import phrase


class Amended(Result):
    """`asked` names the device that was asked, when the decision is not this one's to make.

    `worker` is who is to go on with a 명령 that was stalled or limited.
    """

    message: MessageView
    asked: str | None = None
    worker: str | None = None


class Stop(Result):
    """Until it is `stopped`, whoever has the message at `address` has only been asked."""

    id: str
    address: str
    stopped: bool

    def __str__(self) -> str:
        if self.stopped:
            return f"Cancelled {self.id}."
        return f"Asked {self.address} to stop {self.id}. It ends as cancelled once that is done."


class Brake(Result):
    """`released` counts the messages that the brake had held on this device."""

    paused: bool
    released: int = 0

    def __str__(self) -> str:
        return str(self.words())

    def words(self) -> str:
        if self.paused:
            return phrase(
                "Paused on every device. Messages are stored, and wake no agent and no hook."
            )
        if self.released:
            return phrase("Resumed on every device. Released here: {count}.", count=self.released)
        return phrase("Resumed on every device.")


class RetryRequest(IdRequest):
    heir: str | None = Field(
        None, alias="with", description="DEVICE/AGENT, to hand a stalled or limited 명령 over to."
    )


@operation("messages.retry", tool="retry", chat=True, page=True)
def retry(context: Context, request: RetryRequest) -> Amended:
    """Send a FAILED message again, or have a stalled 명령 go on. Either keeps its id."""
    rt = context.rt
    failed = _for_its_sender(context, request.id)
    if request.heir or succession.is_stuck(failed):
        return go_on(context, request)
    guards.check_route(rt, failed.recipient)
    message = sender.retry(rt, failed.id, by=context.origin())
    warn_if_stranded(context, message)
    return Amended(message=view(rt, message), asked=None if message.is_from_here else message.via)


@operation("messages.go_on", chat=True, page=True)
def go_on(context: Context, request: RetryRequest) -> Amended:
    """Have a stalled or limited 명령 go on, or hand it over.

    Buttons use this and not `retry`, so that a late tap cannot send a stopped 명령 again.
    """
    rt, order = context.rt, _for_its_sender(context, request.id)
    heir = parse_address(request.heir, rt.settings.table) if request.heir else order.target
    order = succession.request(rt, order.id, heir)
    _warn_if_no_daemon(context)
    return Amended(message=view(rt, order), asked=order.recipient, worker=str(heir))


@operation("messages.cancel", tool="cancel", destructive=True, chat=True, page=True)
def cancel(context: Context, request: IdRequest) -> Amended:
    """Withdraw a message. Its destination grants that, unless someone there has taken it."""
    expiry.settle(context.rt)
    message = cancellation.cancel(context.rt, request.id)
    asked = None if message.status.detail == "cancelled" else message.recipient
    return Amended(message=view(context.rt, message), asked=asked)


@operation(
    "messages.stop",
    tool="stop",
    destructive=True,
    chat=True,
    page=True,
    http=Endpoint("POST", "/api/messages/stop"),
)
def stop(context: Context, request: IdRequest) -> Stop:
    """Stop the work on a 명령, begun or not. It ends FAILED cancelled once the work has stopped."""
    expiry.settle(context.rt)
    message = cancellation.stop(context.rt, request.id)
    stopped = message.status.detail == "cancelled"
    if not stopped:
        _warn_if_no_daemon(context)
    return Stop(id=message.id, address=str(message.target), stopped=stopped)


@operation("messages.pause", chat=True, page=True)
def pause(context: Context, request: Nothing) -> Brake:
    """Stop all waking and all hooks, on every device."""
    return _switch(context, paused=True)


@operation("messages.resume", chat=True, page=True)
def resume(context: Context, request: Nothing) -> Brake:
    """Undo a pause, and release the messages that the brake holds."""
    if context.caller().is_program:
        raise RelayError(
            "only the owner may resume, and this is an agent or a hook. Ask the owner to run "
            "`relay resume` in a terminal, or /resume in the chat."
        )
    return _switch(context, paused=False)


def _for_its_sender(context: Context, message_id: str) -> Message:
    """Find a message, unless the caller is an agent or a hook that did not send it."""
    message, caller = store.find(context.rt, message_id), context.caller()
    is_anothers = message.via or message.sender == OWNER.name
    if caller.is_program and (is_anothers or not caller.may_act_as(message.from_agent)):
        raise caller.refusal(f"retry what {message.source} sent. Send a message of your own.")
    return message


def _switch(context: Context, *, paused: bool) -> Brake:
    released = brake.switch(context.rt, paused=paused)
    _warn_if_no_daemon(context)
    return Brake(paused=paused, released=released)


def _warn_if_no_daemon(context: Context) -> None:
    if not context.rt.daemon_is_running():
        context.warn(
            "no daemon is running here, so no other device hears of this until one starts."
        )
