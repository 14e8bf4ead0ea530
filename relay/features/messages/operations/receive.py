"""Taking messages, and waiting for things to happen to them."""

import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from relay.errors import RelayError, TimedOut
from relay.features.messages import store
from relay.features.messages.model import Message
from relay.features.messages.orders import expiry, threads
from relay.features.messages.orders.obstacles import why_stuck
from relay.features.messages.receiving import readers, untaken
from relay.features.messages.receiving.untaken import Selection
from relay.features.messages.views import IdRequest, Messages, MessageView, view
from relay.operations.context import Context
from relay.operations.dispatch import classify
from relay.operations.models import LocalOnly, Request, Result
from relay.operations.registry import Endpoint, operation
from relay.operations.steps import Sleep, Steps
from relay.protocol.addresses import agent_name
from relay.protocol.header import MessageType, parse_type
from relay.protocol.states import Activity, State
from relay.protocol.text import excerpt
from relay.protocol.times import LONGEST
from relay.sync.peers import has_been_seen

# Some things change no table: a reader that dies, or a deadline with no daemon to judge it.
SOON_SECONDS, SELDOM_SECONDS = 1.0, 20.0

ShellFlag = Annotated[SkipJsonSchema[bool], LocalOnly]


class ReceiveRequest(Request):
    wait: float = Field(0, ge=0, le=LONGEST, description="Seconds to wait for a first message.")
    limit: int = Field(1, ge=1, le=20, description="The most messages to take.")
    peek: bool = Field(False, description="Look without taking.")
    types: list[str] = Field([], description="Only these types.")
    senders: list[str] = Field([], description="Only from these devices, or from `owner`.")
    agent: str | None = Field(None, alias="as", description="Only this agent's messages.")
    # `recv --all` and `--follow`, which set no limit.
    every: ShellFlag = False
    follow: ShellFlag = False


class WaitRequest(IdRequest):
    wait: float | None = Field(
        None, ge=0, le=LONGEST, description="Seconds to wait. By default, until its deadline."
    )


class Outcome(Result):
    """A 명령 that has ended, and its 결과 if it got one."""

    command: MessageView
    result: MessageView | None


@operation(
    "messages.receive", tool="receive", repeatable=True, http=Endpoint("POST", "/api/messages/recv")
)
def receive(context: Context, request: ReceiveRequest) -> Steps[Messages]:
    """Take the oldest messages that have arrived for you. Each is handed out once.

    A 명령 among them expects a reply. Its text comes from another agent, or from the owner.
    """
    rt, table = context.rt, context.rt.settings.table
    if context.notes:
        return Messages(messages=_taken_earlier(context))
    caller = context.caller()
    agent = caller.agent if request.agent is None else agent_name(request.agent)
    if not caller.may_act_as(agent):
        raise caller.refusal(f"take the messages for {agent}. Leave that name out.")
    selection = Selection(
        types=[parse_type(word) for word in request.types or MessageType],
        senders=[table.find(name, or_owner=True).name for name in request.senders],
        agent=agent,
        unaddressed=request.agent is None,
    )
    most = math.inf if request.every or request.follow else request.limit
    give_up = time.monotonic() + (math.inf if request.follow else request.wait)
    found: list[MessageView] = []
    peeked = 0

    def next_one(reader: readers.Claimant) -> MessageView | None:
        nonlocal peeked
        if request.peek:
            if not (waiting := untaken.next_untaken(rt, selection, peeked)):
                return None
            peeked = waiting.position
            return _give(context, view(rt, waiting.message))
        if not (message := reader.claim_next(selection)):
            return None
        try:
            shown = _give(context, view(rt, message))
        except BaseException:
            reader.give_back(message.id)
            raise
        context.note(message.id)
        readers.take(rt, message.id)
        return shown

    will_wait = (request.wait or request.follow) and not request.peek
    with (
        readers.Claimant(rt, context.id) as reader,
        readers.waiting_for(rt, selection) if will_wait else nullcontext(),
        rt.db.signal("untaken") as changed,
    ):
        while not context.gone():
            try:
                while len(found) < most and not context.gone() and (shown := next_one(reader)):
                    found += [] if request.follow else [shown]
            except Exception as error:
                if context.give or not found:
                    raise
                # Only warn: an error would lose the messages that are already taken.
                context.warn(f"no more could be taken after these: {classify(rt, error)}")
            if found or (left := give_up - time.monotonic()) <= 0:
                break
            hidden = untaken.has_untaken(rt)
            yield Sleep(min(left, SOON_SECONDS if hidden else SELDOM_SECONDS), changed)
            rt.recall_clock()
    return Messages(messages=found)


def _taken_earlier(context: Context) -> list[MessageView]:
    """Return what an earlier run of this call was taking when its process died."""
    for message_id in context.notes:
        readers.take(context.rt, message_id)
    return [view(context.rt, store.find(context.rt, each)) for each in context.notes]


def _give(context: Context, shown: MessageView) -> MessageView:
    if context.give:
        context.give(shown)
    return shown


@operation("messages.take", tool="take", repeatable=True)
def take(context: Context, request: IdRequest) -> MessageView:
    """Take the message that a channel event announced, and get its whole text.

    Call it before you start on a 명령. An error means that the work is not yours to do.
    """
    rt = context.rt
    message = store.find(rt, request.id)
    if message.to_agent not in (None, context.caller().agent):
        raise RelayError(f"{message.id} is for {message.target}. Leave it to that agent.")
    with readers.Claimant(rt, context.id) as reader:
        waiting = readers.find_untaken(rt, message.id)
        if not (message.id in context.notes or (waiting and reader.claim(waiting))):
            raise RelayError(
                f"{message.id} is {message.status}, and is not free to take here. If you did not "
                "take it earlier, leave it alone."
            )
        context.note(message.id)
        readers.take(rt, message.id)
    return view(rt, store.find(rt, message.id))


@operation(
    "messages.wait", tool="wait", repeatable=True, http=Endpoint("POST", "/api/messages/wait")
)
def wait(context: Context, request: WaitRequest) -> Steps[Outcome]:
    """Wait for a 명령 to end, and get its 결과. If time runs out, wait again: do not send again.

    The worker's updates come as warnings. A question from it ends the wait: reply, and wait again.
    """
    rt = context.rt
    order = store.find(rt, request.id)
    if not order.is_order:
        raise RelayError(f"{order.id} is a {order.type}, and only a 명령 has a result.")
    if order.status.state is State.WAITING and order.recipient != rt.settings.here:
        if not rt.daemon_is_running():
            context.warn("no daemon is running here, so no result can arrive until one starts.")
        elif not has_been_seen(rt.db, order.recipient):
            context.warn(f"{order.recipient}'s daemon has never been seen, so it may not answer.")
    follower = _Follower(context, order)
    for pause in _pauses(context, order.id, math.inf if request.wait is None else request.wait):
        expiry.settle(rt)
        order = threads.shared_with(rt, store.find(rt, order.id))
        result = store.get(rt, order.result_id)
        follower.look(order)
        if order.status.state is State.WAITING or (
            result and readers.is_downloading(rt, result.id)
        ):
            yield pause
        else:
            outcome = Outcome(command=view(rt, order), result=result and view(rt, result))
            if context.give:
                context.give(outcome)
            if result is not None:
                follower.take(result)
            return outcome
    raise TimedOut(
        f"{order.id} is still {order.status}. {_obstacle(context, result or order)}"
        f"It stands, so do not send it again; go on with: relay wait {order.id}"
    )


class _Follower:
    """Passes on to a waiting caller what a 명령's worker says and does before its 결과."""

    def __init__(self, context: Context, order: Message) -> None:
        self._context, self._caller = context, context.caller()
        self._heard = {each.id for each in store.thread(context.rt, order.id) if each.taken_at}
        self._activity: str | None = None

    def look(self, order: Message) -> None:
        """Raise TimedOut if the worker has asked a question, to avoid a deadlock."""
        context, rt = self._context, self._context.rt
        if order.activity != self._activity and order.activity not in (None, Activity.WORKING):
            context.warn(str(why_stuck(rt, order)))
        self._activity = order.activity
        said = [m for m in store.thread(rt, order.id) if threads.is_from_worker(order, m)]
        for message in said:
            if message.id not in self._heard and not readers.is_downloading(rt, message.id):
                self._pass_on(message)
        for message in said if order.status.state is State.WAITING else ():
            if message.is_open and message.id in self._heard:
                raise TimedOut(
                    f"{message.source} asks: {excerpt(message.text, 1000)}\n"
                    f"Answer with: relay reply {message.id} TEXT\n"
                    f"{order.id} stands. Then go on with: relay wait {order.id}"
                )

    def _pass_on(self, message: Message) -> None:
        context = self._context
        if context.give:
            context.give(view(context.rt, message))
        elif not message.is_open:
            context.warn(f"{message.source} says, in {message.id}: {excerpt(message.text, 300)}")
        self._heard.add(message.id)
        self.take(message)

    def take(self, message: Message) -> None:
        """Mark it as taken, unless it is for another agent, whose 명령 this caller only watches."""
        if self._caller.may_act_as(message.to_agent):
            readers.take(self._context.rt, message.id)


@operation("messages.confirm", read_only=True)
def confirm(context: Context, request: WaitRequest) -> Steps[MessageView]:
    """Wait until the destination's daemon has stored a message."""
    for pause in _pauses(context, request.id, request.wait or 0):
        message = store.find(context.rt, request.id)
        if message.delivered_at is not None:
            return view(context.rt, message)
        if message.status.state is State.FAILED:
            raise TimedOut(f"{message.id} ended {message.status} with its delivery unconfirmed.")
        if message.trouble:
            raise TimedOut(f"{message.id} stands, but is not delivered: {message.trouble}")
        yield pause
    raise TimedOut(
        f"{request.id} was sent, but its delivery was not confirmed within {request.wait:g} s. "
        f"{_obstacle(context, message)}It stands; look with: relay show {request.id}"
    )


def _obstacle(context: Context, message: Message) -> str:
    why = why_stuck(context.rt, message)
    return f"Reason: {why} " if why else ""


def _pauses(context: Context, message_id: str, seconds: float) -> Iterator[Sleep]:
    """Yield a pause between checks of a message. Only a change to that message ends one early."""
    rt, give_up = context.rt, time.monotonic() + seconds
    with rt.db.signal(f"message {message_id}") as changed:
        while True:
            left = give_up - time.monotonic()
            longest = SELDOM_SECONDS if rt.daemon_is_running() else SOON_SECONDS
            yield Sleep(min(left, longest), changed)
            if left <= 0 or context.gone():
                return
            rt.recall_clock()
