"""Sending messages."""

from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from relay.errors import RelayError, UsageError
from relay.features.messages import store
from relay.features.messages.attachments import Vet
from relay.features.messages.model import Manner, Message
from relay.features.messages.orders import obstacles, threads
from relay.features.messages.sending import guards, sender
from relay.features.messages.sending.sender import Draft, order_from_owner
from relay.features.messages.views import IdRequest, MessageView, view
from relay.operations.context import Caller, Context, Face
from relay.operations.models import LocalOnly, Request, Result
from relay.operations.registry import Endpoint, operation
from relay.protocol.addresses import Address, parse_address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType, parse_type
from relay.protocol.ids import is_id
from relay.protocol.times import LONGEST


class Content(Request):
    text: str = Field(description="Arrives exactly as given. At most 1 MiB.")
    files: Annotated[list[Path], LocalOnly] = Field([], description="To attach, 20 MiB each.")
    failed: bool = Field(False, description="For a 결과: the work failed.")
    queue: bool = Field(False, description="Succeed once stored, and keep trying through outages.")
    silent: bool = Field(False, description="Do not buzz the owner's phone.")
    key: str | None = Field(
        None, min_length=1, max_length=200, description="Never send twice under this key."
    )
    again: bool = Field(False, description="Send it even if it is a duplicate.")


class SendRequest(Content):
    sender: str | None = Field(None, alias="from", description="By default, you.")
    recipient: str = Field(alias="to", description="DEVICE or DEVICE/AGENT, such as wsl/api.")
    type: str = Field(description="명령 (order), 결과 (result), 알림 (notice) or 상태 (status).")
    re: str | None = Field(None, description="The id of the 명령 that it answers or belongs to.")
    deadline: float | None = Field(
        None, gt=0, le=LONGEST, description="For a 명령: seconds until it expires (24 h)."
    )


class ReplyRequest(Content, IdRequest):
    pass


class UpdateRequest(IdRequest):
    text: str


class OrderRequest(Request):
    to: str
    text: str
    files: list[tuple[str, bytes]] = []
    quoted: str | None = None
    replied: str | None = None
    re: str | None = None
    manner: Manner | None = None


class Sent(Result):
    """`duplicate` means that nothing new was sent, and `message` is the earlier one."""

    message: MessageView
    duplicate: bool = False
    by_key: bool = False


class Updated(Result):
    """The id of the update itself."""

    id: str
    message: SkipJsonSchema[MessageView] = Field(exclude=True)


@operation(
    "messages.send",
    tool="send",
    repeatable=True,
    chat=True,
    http=Endpoint("POST", "/api/messages/send"),
)
def send(context: Context, request: SendRequest) -> Sent:
    """Send a message to a device or one of its agents; the owner sees it in Telegram too.

    Use 명령 to order work, and then wait for its result. Use 알림 or 상태 for what needs no answer.
    To answer a 명령, use reply; to ask its sender something, send a 명령 with re.
    An error means that the destination will not get the message.
    """
    settings = context.rt.settings
    given = settings.require_device() if request.sender is None else request.sender
    source, target = (parse_address(text, settings.table) for text in (given, request.recipient))
    kind, caller = parse_type(request.type), context.caller()
    source = _signed(context, caller, source)
    if kind is not MessageType.RESULT and request.failed:
        raise UsageError("--failed is for a 결과. Leave it out.")
    if kind is not MessageType.ORDER and request.deadline:
        raise UsageError("--deadline is for a 명령. Leave it out.")
    re = request.re
    if re is not None and is_id(re) and store.get(context.rt, re) is None:
        context.warn(f"{re} is not known here, so {target.device} will match this {kind} to it.")
    elif re is not None:
        order = _find_order(context, re, kind)
        re, (source, target) = order.id, threads.complete(order, source, target)
        if kind is MessageType.RESULT:
            _check_direction(order, source, target)
            if not caller.may_act_as(order.to_agent):
                raise caller.refusal(f"answer for {order.target}. Leave {order.id} to it.")
            target = order.source
    return _send(context, request, source, target, kind, re, request.deadline)


@operation(
    "messages.reply", tool="reply", repeatable=True, http=Endpoint("POST", "/api/messages/reply")
)
def reply(context: Context, request: ReplyRequest) -> Sent:
    """Answer a 명령 with its 결과, once the work is done or has failed. This closes the 명령."""
    order = _find_order(context, request.id, MessageType.RESULT)
    return _send(context, request, order.target, order.source, MessageType.RESULT, order.id)


@operation(
    "messages.update", tool="update", repeatable=True, http=Endpoint("POST", "/api/messages/update")
)
def update(context: Context, request: UpdateRequest) -> Updated:
    """Tell the sender of a 명령 how the work is going. The 명령 stays open."""
    order = _find_order(context, request.id, MessageType.STATUS)
    parties = order.target, order.source
    caller = context.address()
    if caller.device == order.sender != order.recipient or caller == order.source != parties[0]:
        parties = parties[::-1]  # Whoever gave the order adds a word for the worker.
    sent = _send(context, Content(text=request.text), *parties, MessageType.STATUS, order.id)
    return Updated(id=sent.message.id, message=sent.message)


@operation("messages.order", chat=True, page=True)
def order(context: Context, request: OrderRequest) -> Sent:
    """Give an order in the owner's name."""
    rt = context.rt
    if context.origin() != OWNER.name:
        raise RelayError("only the chat and the page speak for the owner. Use `relay send`.")
    message = order_from_owner(
        rt,
        parse_address(request.to, rt.settings.table),
        request.text,
        order_id=context.id,
        files=request.files,
        quoted=request.quoted,
        replied=request.replied,
        re=request.re,
        manner=request.manner,
    )
    warn_if_stranded(context, message)
    return Sent(message=view(rt, message))


def has_begun(context: Context) -> bool:
    """Whether an earlier run of this same call has recorded its message."""
    return store.get(context.rt, context.id) is not None


def warn_if_stranded(context: Context, message: Message) -> None:
    """Tell the caller of whatever keeps a message that was just sent from arriving."""
    with sender.after_commit(context.rt, context.warn):
        _warn_of_obstacles(context, message)


def _warn_of_obstacles(context: Context, message: Message) -> None:
    rt = context.rt
    if held := obstacles.behind_an_upload(rt, message):
        context.warn(f"{message.target} does not get this yet: {held}")
    elif not message.re and (absent := obstacles.absence(rt, message.target)):
        context.warn(absent)
    if rt.daemon_is_running():
        return
    if message.queue:
        context.warn("no daemon is running here, so this waits on disk. Run `relay service start`.")
    elif rt.settings.here and message.delivered_at is None:
        context.warn(
            f"no daemon is running here. {message.recipient}'s daemon will get the message once "
            "this one starts (`relay service start`)."
        )


def _send(
    context: Context,
    content: Content,
    source: Address,
    target: Address,
    kind: MessageType,
    re: str | None,
    deadline: float | None = None,
) -> Sent:
    rt, caller = context.rt, context.caller()
    draft = Draft(
        source.device,
        target.device,
        kind,
        content.text,
        origin=context.origin(),
        from_agent=_signed(context, caller, source).agent,
        to_agent=target.agent,
        files=[context.locate(path) for path in content.files],
        vet=_vet(context, caller, target) if content.files else None,
        handling=caller.handling or (re if caller.is_program else None),
        re=re,
        failed=content.failed,
        deadline=deadline,
        queue=content.queue,
        silent=content.silent,
        key=content.key or context.key,
        again=content.again,
        id=context.id,
        started=context.started,
    )
    guards.check_route(rt, draft.recipient)
    message = sender.send(rt, draft, context.warn)
    duplicate = message.id != draft.id
    if duplicate and message.text != draft.text:
        context.warn(f"{message.id} was sent under this key with another text, which stands.")
    if not duplicate:
        warn_if_stranded(context, message)
    if (mirror := rt.health.parts.get("pending files")) and mirror.problem:
        context.warn(f"{mirror.problem}. Check pending_dir.")
    by_key = duplicate and draft.key is not None
    return Sent(message=view(rt, message), duplicate=duplicate, by_key=by_key)


def _vet(context: Context, caller: Caller, target: Address) -> Vet | None:
    """A person at a terminal may send any file."""
    from relay.features.messages.sending.disclosure import vet

    is_agent = caller.is_program or context.face is Face.MCP
    return partial(vet, context, str(target)) if is_agent else None


def _signed(context: Context, caller: Caller, source: Address) -> Address:
    """FROM's device is as typed. Inside an agent or a hook, its agent can only be the caller."""
    here = context.rt.settings.here
    if source.agent is None:
        return Address(source.device, caller.agent) if source.device == here else source
    if caller.is_program and source != (here or source.device, caller.agent):
        raise caller.refusal(f"speak for {source}. Send a message of your own, from {here}.")
    return source


def _find_order(context: Context, given: str, kind: MessageType) -> Message:
    """Find the 명령 that a message of this kind is to answer or belong to."""
    order = store.find(context.rt, given)
    if not order.is_order:
        raise RelayError(f"{order.id} is a {order.type}, not a 명령. Use `relay send`.")
    if kind is MessageType.RESULT:
        if order.result_id not in (None, context.id):
            context.warn(f"{order.id} is already {order.status}, and stays so.")
    elif order.stop_requested:
        context.warn(f"the work on {order.id} has been asked to stop.")
    elif kind is MessageType.STATUS and not (order.is_open or order.is_in_progress):
        context.warn(f"{order.id} has already ended, as {order.status}.")
    return order


def _check_direction(order: Message, source: Address, target: Address) -> None:
    # A person at the device may answer for the agent that was asked, but only to the asker.
    if source.device != order.recipient or target not in (order.source, (order.sender, None)):
        raise RelayError(
            f"{order.id} went from {order.source} to {order.target}, so its 결과 goes "
            f"the other way. `relay reply {order.id} TEXT` gets that right."
        )
