"""Sending messages, and changing one's mind."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from relay.errors import RelayError, UsageError
from relay.features.messages import cancellation, expiry, guards, obstacles, store
from relay.features.messages import sender as message_sender
from relay.features.messages.model import Message
from relay.features.messages.sender import Draft
from relay.features.messages.views import IdRequest, MessageView, view
from relay.operations.context import Context
from relay.operations.models import LocalOnly, Request, Result
from relay.operations.registry import Endpoint, operation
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
    sender: str = Field(alias="from", description="The device that speaks, such as macbook.")
    recipient: str = Field(alias="to", description="The device that gets it.")
    type: str = Field(description="명령 (command), 결과 (result), 알림 (notice) or 상태 (status).")
    re: str | None = Field(None, description="For a 결과: the id of the 명령 that it answers.")
    deadline: float | None = Field(
        None, gt=0, le=LONGEST, description="For a 명령: seconds until it expires (24 h)."
    )


class ReplyRequest(Content, IdRequest):
    pass


class Sent(Result):
    """`duplicate` means that nothing new was sent, and `message` is the earlier one."""

    message: MessageView
    duplicate: bool = False
    by_key: bool = False


class Amended(Result):
    """`asked` names the device that was asked, when the decision is not this one's to make."""

    message: MessageView
    asked: str | None = None


@operation("messages.send", tool="send", chat=True, http=Endpoint("POST", "/api/messages/send"))
def send(context: Context, request: SendRequest) -> Sent:
    """Send a message to another device's agent; the owner sees it in Telegram too.

    Use 명령 to order work, and then wait for its result. Use 알림 or 상태 for what needs no answer.
    To answer a 명령, use reply. An error means that the destination will not get the message.
    """
    table = context.rt.settings.table
    sender, recipient = table.find(request.sender).name, table.find(request.recipient).name
    kind = parse_type(request.type)
    if kind is not MessageType.RESULT and (request.re or request.failed):
        raise UsageError("--re and --failed are for a 결과. Leave them out.")
    if kind is not MessageType.COMMAND and request.deadline:
        raise UsageError("--deadline is for a 명령. Leave it out.")
    re = None if request.re is None else _answered_id(context, request.re, sender, recipient)
    draft = _draft(context, request, sender, recipient, kind, re=re, deadline=request.deadline)
    return _send(context, draft)


@operation("messages.reply", tool="reply", http=Endpoint("POST", "/api/messages/reply"))
def reply(context: Context, request: ReplyRequest) -> Sent:
    """Answer a 명령 with its 결과, once the work is done or has failed. This closes the 명령."""
    command = _command(context, store.find(context.rt, request.id))
    parties = command.recipient, command.sender
    return _send(context, _draft(context, request, *parties, MessageType.RESULT, re=command.id))


@operation("messages.retry", tool="retry", chat=True)
def retry(context: Context, request: IdRequest) -> Amended:
    """Send a FAILED message again, under its id."""
    rt = context.rt
    guards.check_route(rt, store.find(rt, request.id).recipient)
    message = message_sender.retry(rt, request.id)
    if message.origin == OWNER.name:
        raise RelayError(f"{message.id} came from the chat. Type it there again.")
    _warn_if_stranded(context, message)
    return Amended(message=view(rt, message), asked=message.origin)


@operation("messages.cancel", tool="cancel", chat=True)
def cancel(context: Context, request: IdRequest) -> Amended:
    """Withdraw a message. Its destination grants that, unless someone there has taken it."""
    expiry.settle(context.rt)
    message = cancellation.cancel(context.rt, request.id)
    asked = None if message.status.detail == "cancelled" else message.recipient
    return Amended(message=view(context.rt, message), asked=asked)


def has_begun(context: Context) -> bool:
    """Whether an earlier run of this same call has recorded its message."""
    return store.get(context.rt, context.id) is not None


def _draft(
    context: Context,
    content: Content,
    sender: str,
    recipient: str,
    kind: MessageType,
    *,
    re: str | None,
    deadline: float | None = None,
) -> Draft:
    return Draft(
        sender,
        recipient,
        kind,
        content.text,
        files=[context.locate(path) for path in content.files],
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


def _send(context: Context, draft: Draft) -> Sent:
    rt = context.rt
    guards.check_route(rt, draft.recipient)
    message = message_sender.send(rt, draft, context.warn)
    duplicate = message.id != draft.id
    if duplicate and message.text != draft.text:
        context.warn(f"{message.id} was sent under this key with another text, which stands.")
    if not duplicate:
        _warn_if_stranded(context, message)
    if (mirror := rt.health.parts.get("pending files")) and mirror.problem:
        context.warn(f"{mirror.problem}. Check pending_dir.")
    by_key = duplicate and draft.key is not None
    return Sent(message=view(rt, message), duplicate=duplicate, by_key=by_key)


def _answered_id(context: Context, given: str, sender: str, recipient: str) -> str:
    if is_id(given) and store.get(context.rt, given) is None:
        context.warn(f"{given} is not known here, so {recipient} will match this 결과 to it.")
        return given
    command = _command(context, store.find(context.rt, given))
    if (command.sender, command.recipient) != (recipient, sender):
        raise RelayError(
            f"{command.id} went from {command.sender} to {command.recipient}, so its 결과 goes "
            f"the other way. `relay reply {command.id} TEXT` gets that right."
        )
    return command.id


def _command(context: Context, message: Message) -> Message:
    if not message.is_command:
        raise RelayError(f"{message.id} is a {message.type}, not a 명령. Use `relay send`.")
    if message.result_id not in (None, context.id):
        context.warn(f"{message.id} is already {message.status}, and stays so.")
    return message


def _warn_if_stranded(context: Context, message: Message) -> None:
    rt = context.rt
    if behind := obstacles.behind_an_upload(rt, message):
        context.warn(f"{message.recipient} does not get this yet: {behind}")
    if rt.daemon_is_running():
        return
    if message.queue:
        context.warn("no daemon is running here, so this waits on disk. Run `relay service start`.")
    elif rt.settings.here and message.delivered_at is None:
        context.warn(
            f"no daemon is running here. {message.recipient}'s daemon will get the message once "
            "this one starts (`relay service start`)."
        )
