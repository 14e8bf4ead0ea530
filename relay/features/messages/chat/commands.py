"""The chat's commands for messages, and the owner's other words."""

from functools import partial
from typing import Any

from relay.errors import RelayError, UsageError
from relay.faces.chat import updates
from relay.faces.chat.commands import parse_command
from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.messages import store
from relay.features.messages.chat import edits, matching, orders
from relay.features.messages.chat.parser import parse_addressed, parse_send, parse_to
from relay.features.messages.lines.backlog import BACKLOG
from relay.features.messages.lines.feedback import TYPED, UPDATES
from relay.features.messages.operations.control import cancel, pause, resume, retry, stop
from relay.features.messages.operations.history import history
from relay.features.messages.operations.send import send
from relay.features.messages.orders.events import announce
from relay.features.messages.views import MessageView
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.devices import OWNER
from relay.protocol.header import parse_line
from relay.protocol.text import excerpt
from relay.protocol.times import span
from relay.settings.routing import owner_id
from relay.telegram import post_queue

RECENT = 10
CHOICES = 10


def entry(message: MessageView, now: float, *, with_actions: bool = False) -> str:
    age = span(now - message.created_at.timestamp())
    handle = message.id
    if with_actions and message.detail != "answered":
        verb = "stop" if message.detail == "taken" else "cancel"
        handle = f"/{'retry' if message.state == 'FAILED' else verb}_{message.id}"
    return (
        f"{message.header} {excerpt(message.shown_text, 60)}\n"
        f"{message.state} {message.stage} · {age} ago\n{handle}"
    )


def _recent(context: Context, said: Said) -> str:
    found = call(history, context, {"limit": RECENT}).messages
    entries = [entry(message, context.rt.now()) for message in reversed(found)]
    return "\n\n".join(["Recent messages:", *entries]) if entries else "No messages yet."


def _send(context: Context, said: Said) -> str:
    return _sent(context, said, parse_send(said.rest))


def _sent(context: Context, said: Said, fields: dict[str, Any]) -> str:
    if said.files:
        raise UsageError("only your own orders take files, so nothing was sent. Use /to DEVICE.")
    rt, is_held = context.rt, orders.must_wait(context.rt, said)
    with rt.db.transaction():
        for piece in said.pieces:
            post_queue.remember(rt, TYPED, [context.id], said.place, piece)
        if is_held and store.get(rt, context.id) is None:
            orders.hold(rt, said, context.id)
    sent = call(send, context, fields | {"text": said.marked(fields["text"])})
    verb = "Queued for" if fields.get("queue") or is_held else "Sent to"
    if sent.duplicate:
        verb = "Already sent to"
    return f"{verb} {sent.message.recipient}:\n{sent.message.id}"


def _to(context: Context, said: Said) -> None:
    orders.give(context, said, *parse_to(said.rest, context.rt.settings.table))


def _text(context: Context, said: Said) -> str | None:
    devices = context.rt.settings.table
    if line := parse_line(said.plain, devices):
        header, text = line
        parties = {"from": header.sender.name, "to": header.recipient.name}
        return _sent(context, said, parties | {"type": header.type, "text": text})
    orders.give(context, said, *parse_addressed(said.plain, devices))
    return None


def _stop(context: Context, said: Said) -> str:
    """With no id and no reply, as from the menu, list the work that could be stopped."""
    if said.rest.strip() or said.replied:
        return _amend("stop", context, said)
    found = call(history, context, {"open": True, "limit": 100}).messages
    begun = [entry(m, context.rt.now(), with_actions=True) for m in found if m.detail == "taken"]
    none = f"{context.rt.settings.here} knows of no work that has begun."
    return "\n\n".join(["Which one?", *begun[:CHOICES]]) if begun else none


def _amend(verb: str, context: Context, said: Said) -> str:
    rt = context.rt
    if said.rest.strip():
        return _act(context, said, verb, said.rest)
    if said.replied is None:
        raise UsageError(f"reply to a 명령's line with /{verb}, or write /{verb} ID. See /pending.")
    found = matching.orders_meant(rt, said, said.replied)
    if len(found) == 1:
        return _act(context, said, verb, found[0].id)
    if found:
        choices = [f"{excerpt(m.text, 40)} ({m.status})\n/{verb}_{m.id}" for m in found[:CHOICES]]
        more = [f"… and {len(found) - CHOICES} more."] if len(found) > CHOICES else []
        return "\n\n".join(["Which one?", *choices, *more])
    if verb == "retry" and (remote := matching.failed_at_sender(context, said.replied)):
        with rt.db.transaction():
            announce(rt, remote, "retry", by=OWNER.name)
        return f"Asked {remote.via} to retry:\n{remote.id}"
    raise RelayError(
        f"{rt.settings.here} knows no 명령 by that. If it has just been sent, try again in a "
        "moment. Otherwise use /pending in the chat of the device that sent it."
    )


def _act(context: Context, said: Said, verb: str, message_id: str) -> str:
    if verb == "stop":
        return str(call(stop, context, {"id": message_id}))
    if verb == "retry" and orders.must_wait(context.rt, said):
        known = store.find(context.rt, message_id)
        if known.via is None and not known.is_pending:
            orders.hold(context.rt, said, known.id)
    given = {"id": message_id}
    done = call(retry, context, given) if verb == "retry" else call(cancel, context, given)
    outcome = "Sent again" if verb == "retry" else "Cancelled"
    if done.worker:
        outcome = f"Asked {done.worker} to go on"
    elif done.asked:
        outcome = f"Asked {done.asked} to {verb}"
    return f"{outcome}: {excerpt(done.message.text, 60)}\n{done.message.id}"


def _pause(context: Context, said: Said) -> str:
    return str(call(pause, context, {}))


def _resume(context: Context, said: Said) -> str:
    """Skip it if a /pause is queued behind it, or agents would be woken in between."""
    for update in updates.unhandled(context.rt) if said.is_followed else ():
        later = update.content.message
        if later and later.is_from(owner_id(context.rt.settings)) and not later.is_forwarded:
            typed = parse_command(later.formatted.plain)
            if typed and typed.name == "pause":
                return "Not resumed, because a /pause follows."
    return str(call(resume, context, {}))


def _help(context: Context) -> str:
    settings = context.rt.settings
    devices = ", ".join(f"{device.emoji} {device.name}" for device in settings.table.in_use)
    return "\n".join(
        [
            "DEVICE/AGENT: text, or /to DEVICE text, gives an order.",
            "Reply to a result to follow it up. Photos, files and voice go along.",
            "",
            "/send FROM TO TYPE text",
            "or a whole line: [mac->wsl] [명령] text",
            f"Devices: {devices}",
            "Types: 명령, 결과, 알림, 상태",
            "",
            "/retry, /cancel or /stop, with an id or as a reply to a 명령",
            "",
            f"Any other text goes to the agent on {settings.here}, as a 명령 from you.",
        ]
    )


CHAT: ChatPart = ChatPart(
    commands=[
        Command("recent", "The latest messages", _recent),
        Command("stop", "Stop the work on a 명령", _stop, acts=True),
        Command("pause", "Wake no agent anywhere", _pause, acts=True),
        Command("resume", "Undo /pause, and release the brake", _resume, acts=True),
        Command("to", "", _to, acts=True, in_menu=False),
        Command("send", "", _send, acts=True, in_menu=False),
        Command("retry", "", partial(_amend, "retry"), acts=True, in_menu=False),
        Command("cancel", "", partial(_amend, "cancel"), acts=True, in_menu=False),
    ],
    kinds=[BACKLOG, UPDATES],
    text=_text,
    edited=edits.follow,
    help=_help,
)
