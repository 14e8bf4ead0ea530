"""Doing what the owner typed, and wording the answer."""

from contextlib import suppress
from typing import Any

from relay.errors import RelayError, SettingsError, UsageError, did_you_mean
from relay.faces.chat import matching
from relay.faces.chat.parser import Command, parse_command, parse_send
from relay.faces.chat.reports import REPORTS
from relay.faces.chat.typed import Typed
from relay.features.messages.arrivals import receive_from_owner
from relay.features.messages.events import announce
from relay.features.messages.operations import send as send_operations
from relay.features.messages.sender import check_text
from relay.operations.context import Context
from relay.operations.dispatch import parse
from relay.protocol.header import parse_line
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.routing import route
from relay.telegram.poster import MOVED_CHATS

ACTIONS = ("send", "retry", "cancel")
CHOICES = 10


def obey(context: Context, typed: Typed, bot_id: int) -> str | None:
    """Return the answer, if one is due. A repeat under the same `context.id` sends nothing new."""
    rt, command = context.rt, parse_command(typed.text or "")
    if typed.chat.id < 0 and not _is_for_this_bot(rt, typed, command, bot_id):
        if command is None or command.bot or not _is_our_group(rt, typed.chat.id):
            return None
        if command.name in ACTIONS:
            raise UsageError(
                f"every bot in this group may have heard that, so none acts on it. "
                f"Write /{command.name}@{typed.bot_name}."
            )
        return REPORTS[command.name](context) if command.name in REPORTS else None
    if typed.text is None:
        raise RelayError("relay reads only text here. Send a file with `relay send --file`.")
    if command and command.name in REPORTS:
        return REPORTS[command.name](context)
    if command and command.name == "send":
        return _send(context, parse_send(command.rest))
    if command and command.name in ACTIONS:
        return _amend(context, command, typed, bot_id)
    if line := parse_line(typed.text, rt.settings.table):
        header, text = line
        parties = {"from": header.sender.name, "to": header.recipient.name}
        return _send(context, parties | {"type": header.type, "text": text})
    _hand_to_agent(context, typed.text)
    if command is None:
        return None
    hint = did_you_mean(f"/{command.name}", [f"/{name}" for name in (*REPORTS, *ACTIONS)])
    return f"relay has no /{command.name[:32]}, so that went to this device's agent.{hint}"


def _is_for_this_bot(rt: Runtime, typed: Typed, command: Command | None, bot_id: int) -> bool:
    """In a group the owner picks one bot, by its name or by replying to it."""
    if not _is_our_group(rt, typed.chat.id):
        return False
    if command and command.bot:
        return command.bot == typed.bot_name.lower()
    replied = typed.reply_to_message
    return bool(replied and replied.sender and replied.sender.id == bot_id)


def _is_our_group(rt: Runtime, chat_id: int) -> bool:
    """Answers show messages, so they go to no group but the one that sees the lines anyway."""
    with suppress(SettingsError):
        ours = route(rt.settings.require_device(), rt.settings).chat_id
        return chat_id in (ours, rt.db.recall(MOVED_CHATS, {}).get(str(ours)))
    return False


def _send(context: Context, fields: dict[str, Any]) -> str:
    sent = send_operations.send(context, parse(send_operations.send.request, fields))
    verb = "Queued for" if fields.get("queue") else "Sent to"
    if sent.duplicate:
        verb = "Already sent to"
    return f"{verb} {sent.message.recipient}:\n{sent.message.id}"


def _hand_to_agent(context: Context, text: str) -> None:
    rt = context.rt
    check_text(text)
    # One commit, so that a crash can neither lose the words nor deliver them twice.
    with rt.db.transaction():
        message = receive_from_owner(rt, text)
        sql = "UPDATE typed SET message_id = ?, body = NULL WHERE message_id = ?"
        rt.db.execute(sql, (message.id, context.id))


def _amend(context: Context, command: Command, typed: Typed, bot_id: int) -> str:
    rt, verb, replied = context.rt, command.name, typed.reply_to_message
    if command.rest.strip():
        return _act(context, verb, command.rest)
    if replied is None:
        raise UsageError(f"reply to a 명령's line with /{verb}, or write /{verb} ID. See /pending.")
    found = matching.meant(rt, replied, bot_id)
    if len(found) == 1:
        return _act(context, verb, found[0].id)
    if found:
        choices = [f"{excerpt(m.text, 40)} ({m.status})\n/{verb}_{m.id}" for m in found[:CHOICES]]
        more = [f"… and {len(found) - CHOICES} more."] if len(found) > CHOICES else []
        return "\n\n".join(["Which one?", *choices, *more])
    if verb == "retry" and (remote := matching.failed_at_sender(context, replied)):
        with rt.db.transaction():
            announce(rt, remote, "retry")
        return f"Asked {remote.origin} to retry:\n{remote.id}"
    raise RelayError(
        f"{rt.settings.here} knows no 명령 by that. If it has just been sent, try again in a "
        "moment. Otherwise use /pending in the chat of the device that sent it."
    )


def _act(context: Context, verb: str, message_id: str) -> str:
    operation = send_operations.retry if verb == "retry" else send_operations.cancel
    done = operation(context, parse(operation.request, {"id": message_id}))
    outcome = "Sent again" if verb == "retry" else "Cancelled"
    if done.asked:
        outcome = f"Asked {done.asked} to {verb}"
    return f"{outcome}: {excerpt(done.message.text, 60)}\n{done.message.id}"
