"""Taking messages, and waiting for things to happen to them."""

import math
import time
from collections.abc import Generator, Iterator

from pydantic import Field

from relay.errors import RelayError, TimedOut
from relay.messaging import reading, records, upkeep
from relay.operations.base import Context, Request, Result, operation
from relay.operations.views import IdRequest, Messages, MessageView, view
from relay.protocol.header import parse_type
from relay.protocol.states import State
from relay.protocol.times import LONGEST
from relay.sync.peers import has_been_seen


class ReceiveRequest(Request):
    wait: float = Field(0, ge=0, le=LONGEST, description="Seconds to wait for a first message.")
    limit: int = Field(1, ge=1, le=20, description="The most messages to take.")
    peek: bool = Field(False, description="Look without taking.")
    types: list[str] = Field([], description="Only these types.")
    senders: list[str] = Field([], description="Only from these devices, or from `owner`.")


class WaitRequest(IdRequest):
    wait: float | None = Field(
        None, ge=0, le=LONGEST, description="Seconds to wait. By default, until its deadline."
    )


class Outcome(Result):
    """A 명령 that has ended, and its 결과 if it got one."""

    command: MessageView
    result: MessageView | None


@operation()
def receive(context: Context, request: ReceiveRequest) -> Messages:
    """Take the oldest messages that have arrived for this device. Each is handed out once.

    A 명령 among them expects a reply. Its text comes from another agent, or from the owner.
    """
    arrivals = deliveries(context, request, most=request.limit)
    return Messages(messages=list(arrivals))


def deliveries(
    context: Context, request: ReceiveRequest, *, most: int | None, follow: bool = False
) -> Generator[MessageView, None, None]:
    """Yield arrived messages. Each is taken only when the consumer comes back for the next."""
    rt, table = context.rt, context.rt.settings.table
    types = [parse_type(word) for word in request.types]
    senders = [table.find(name, or_owner=True).name for name in request.senders]
    count = seen = 0
    with reading.Reader(rt, context.id) as reader:
        for _ in _changes(context, math.inf if follow else request.wait, "untaken"):
            while count != most and not context.gone():
                if request.peek:
                    found = reading.next_untaken(rt, types=types, senders=senders, after=seen)
                    if not found:
                        break
                    seen = found.position
                    yield view(rt, found.message)
                elif message := reader.claim_next(types, senders):
                    try:
                        yield view(rt, message)
                    except BaseException:
                        reader.give_back(message.id)
                        raise
                    reading.take(rt, message.id)
                else:
                    break
                count += 1
            if count and not follow:
                return


@operation()
def take(context: Context, request: IdRequest) -> MessageView:
    """Take the message that a channel event announced, and get its whole text.

    Call it before you start on a 명령. An error means that the work is not yours to do.
    """
    rt = context.rt
    message = records.find(rt, request.id)
    position = rt.db.value("SELECT position FROM untaken WHERE message_id = ?", (message.id,))
    found = position and reading.untaken_at(rt, position)
    with reading.Reader(rt, context.id) as reader:
        if not (found and reader.claim(found)):
            raise RelayError(
                f"{message.id} is {message.status}, and is not free to take here. If you did not "
                "take it earlier, leave it alone."
            )
        reading.take(rt, message.id)
    return view(rt, records.find(rt, message.id))


@operation()
def wait(context: Context, request: WaitRequest) -> Outcome:
    """Wait for a 명령 to end, and get its 결과. If time runs out, wait again: do not send again."""
    outcome = watch(context, request)
    if outcome.result is not None:
        reading.take(context.rt, outcome.result.id)
    return outcome


def watch(context: Context, request: WaitRequest) -> Outcome:
    """Wait like `wait`, but leave the 결과 untaken."""
    rt = context.rt
    command = records.find(rt, request.id)
    if not command.is_command:
        raise RelayError(f"{command.id} is a {command.type}, and only a 명령 has a result.")
    if command.status.state is State.WAITING and command.recipient != rt.settings.here:
        if not rt.daemon_is_running():
            context.warn("no daemon is running here, so no result can arrive until one starts.")
        elif not has_been_seen(rt.db, command.recipient):
            context.warn(f"{command.recipient}'s daemon has never been seen, so it may not answer.")
    seconds = math.inf if request.wait is None else request.wait
    for _ in _changes(context, seconds, "messages"):
        upkeep.catch_up(rt)
        command = records.find(rt, command.id)
        if command.status.state is not State.WAITING:
            result = records.get(rt, command.result_id)
            if result is None or not reading.is_downloading(rt, result.id):
                return Outcome(command=view(rt, command), result=result and view(rt, result))
    raise TimedOut(
        f"{command.id} is still {command.status}. It stands, so do not send it again; "
        f"go on with: relay wait {command.id}"
    )


def confirm(context: Context, message_id: str, seconds: float) -> MessageView:
    """Wait until the destination's daemon has stored a message."""
    for _ in _changes(context, seconds, "messages"):
        message = records.find(context.rt, message_id)
        if message.delivered_at is not None:
            return view(context.rt, message)
        if message.status.state is State.FAILED:
            raise TimedOut(f"{message_id} ended {message.status} with its delivery unconfirmed.")
    raise TimedOut(
        f"{message_id} was sent, but its delivery was not confirmed within {seconds:g} s. "
        f"It stands; look with: relay show {message_id}"
    )


def _changes(context: Context, seconds: float, table: str) -> Iterator[None]:
    """Yield at once, and again whenever `table` may have changed, until time is up."""
    if seconds <= 0:
        yield
        return
    give_up = time.monotonic() + seconds
    with context.rt.db.signal(table) as changed:
        yield
        while (left := give_up - time.monotonic()) > 0 and not context.gone():
            changed.block(min(left, 1.0))
            context.rt.recall_clock()
            yield
