"""The chat's commands for messages, and whole lines that the owner types."""

from functools import partial
from typing import Any

from relay.errors import RelayError, UsageError
from relay.faces.chat import updates
from relay.faces.chat.commands import parse_command
from relay.faces.chat.part import PASS, ChatPart, Command, Pass, Said, Tap
from relay.features.messages import store
from relay.features.messages.chat import edits, matching
from relay.features.messages.chat.parser import parse_send
from relay.features.messages.holding import confirmation, holds
from relay.features.messages.holding.holds import Hold
from relay.features.messages.lines.backlog import BACKLOG
from relay.features.messages.lines.feedback import TYPED, UPDATES
from relay.features.messages.lines.layout import gist, masked
from relay.features.messages.lines.reposts import REPOSTS
from relay.features.messages.operations.control import cancel, pause, resume, retry, stop
from relay.features.messages.operations.history import history
from relay.features.messages.operations.send import send
from relay.features.messages.orders.events import announce
from relay.features.messages.orders.wording import standing
from relay.features.messages.views import MessageView
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType, parse_line, with_agent
from relay.protocol.language import phrase
from relay.protocol.states import State, Status
from relay.protocol.text import for_terminal
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.settings.routing import owner_id
from relay.telegram import post_queue, topics
from relay.telegram.post import Button, Post

RECENT = 10
CHOICES = 10


def entry(rt: Runtime, message: MessageView, *, with_actions: bool = False) -> str:
    age = rt.tr("{age} ago", age=span(rt.now() - message.created_at.timestamp()))
    stage = rt.tr(standing(Status(State(message.state), message.detail), message.activity))
    handle = message.id
    if with_actions and message.detail != "answered":
        verb = "retry" if message.state == "FAILED" else "cancel"
        handle = f"/{'stop' if _has_begun(message) else verb}_{message.id}"
    return f"{message.header} {gist(rt, _shown(rt, message))}\n{stage} · {age}\n{handle}"


def _shown(rt: Runtime, message: MessageView) -> str:
    """An agent's 결과 is Markdown, and goes by who wrote it."""
    if message.type != MessageType.RESULT or not message.from_agent:
        return message.shown_text
    from relay.telegram.markdown import render

    start = next(render(masked(rt, message.text)[:1000], "", 1000), Post(""))
    return with_agent(message.from_agent, start.text)


def _recent(context: Context, said: Said) -> str:
    found = call(history, context, {"limit": RECENT}).messages
    entries = [entry(context.rt, message) for message in reversed(found)]
    if not entries:
        return context.rt.tr("No messages yet.")
    return "\n\n".join([context.rt.tr("Recent messages:"), *entries])


def _send(context: Context, said: Said) -> str:
    return _sent(context, said, parse_send(said.rest))


def _sent(context: Context, said: Said, fields: dict[str, Any]) -> str:
    if said.files:
        raise UsageError(
            context.rt.tr("only your own orders take files, so nothing was sent. Use /to DEVICE.")
        )
    rt, is_held = context.rt, _must_wait(context.rt, said)
    with rt.db.transaction():
        for piece in said.pieces:
            post_queue.remember(rt, TYPED, [context.id], said.place, piece)
        if is_held and store.get(rt, context.id) is None:
            _hold(rt, said, context.id)
    sent = call(send, context, fields | {"text": said.marked(fields["text"])})
    to = sent.message.recipient
    if sent.duplicate:
        outcome = rt.tr("Already sent to {device}:", device=to)
    elif fields.get("queue") or is_held:
        outcome = rt.tr("Queued for {device}:", device=to)
    else:
        outcome = rt.tr("Sent to {device}:", device=to)
    return f"{outcome}\n{sent.message.id}"


def _line(context: Context, said: Said) -> str | Pass:
    if (line := parse_line(said.plain, context.rt.settings.table)) is None:
        return PASS
    header, text = line
    parties = {"from": header.sender.name, "to": header.recipient.name}
    return _sent(context, said, parties | {"type": header.type, "text": text})


def _hold(rt: Runtime, said: Said, message_id: str) -> None:
    """Call it before the message is sent, so that it is held from its first moment."""
    holds.put(rt, Hold(message_id, "typed", said.place.bot, said.at))


def _must_wait(rt: Runtime, said: Said) -> bool:
    """Whether a `/send` or `/retry` must be held like a typed order, and not run at once."""
    is_behind_one = any(each.stage == "typed" for each in holds.oldest_first(rt))
    return said.is_followed or is_behind_one or bool(confirmation.staleness(rt, said.at))


def _stop(context: Context, said: Said) -> str | Post:
    """With no id and no reply, show what could be stopped: a slip in the menu must end no work."""
    rt = context.rt
    if said.rest.strip() or said.replied:
        return _amend("stop", context, said)
    found = call(history, context, {"open": True, "limit": 100}).messages
    found += call(history, context, {"state": "FAILED", "limit": 100}).messages
    found = [m for m in found if _has_begun(m)]
    found = [m for m in found if said.address in (None, (m.recipient, m.to_agent))]
    topic = said.place.thread and topics.name_of(rt.db, said.sent, said.place.thread)
    found = [m for m in found if f"{m.recipient}/{m.to_agent}" == topic] or found
    begun = {m.id: entry(rt, m, with_actions=True) for m in found}
    if not begun:
        return rt.tr("{device} knows of no work that has begun.", device=rt.settings.here)
    if len(begun) == 1:
        text = for_terminal(rt.redact(entry(rt, found[0])))
        return Post(text, buttons=[[Button(rt.tr("Stop"), f"stop:{found[0].id}")]])
    return "\n\n".join([rt.tr("Which one?"), *[*begun.values()][:CHOICES]])


def _stop_tapped(context: Context, tap: Tap) -> str:
    order = store.get(context.rt, tap.data)
    if not (order and order.is_in_progress):
        return context.rt.tr("That no longer applies, so nothing was done.")
    is_stopped = call(stop, context, {"id": order.id}).stopped
    return context.rt.tr("Stopped.") if is_stopped else context.rt.tr("Stopping it.")


def _has_begun(message: MessageView) -> bool:
    """An order's deadline does not end its agent's work."""
    is_overdue = message.detail == "expired" and bool(message.taken_at and message.activity)
    return message.detail == "taken" or is_overdue


def _amend(verb: str, context: Context, said: Said) -> str:
    rt = context.rt
    if said.rest.strip():
        return _act(context, said, verb, said.rest)
    if said.replied is None:
        raise UsageError(
            rt.tr(
                "reply to a 명령's line with /{verb}, or write /{verb} ID. See /pending.", verb=verb
            )
        )
    found = matching.orders_meant(rt, said, said.replied)
    if len(found) == 1:
        return _act(context, said, verb, found[0].id)
    if found:
        choices = [
            f"{gist(rt, m.chat_text, 40)} ({rt.tr(standing(m.status))})\n/{verb}_{m.id}"
            for m in found[:CHOICES]
        ]
        more = [rt.tr("… and {count} more.", count=len(found) - CHOICES)] * (len(found) > CHOICES)
        return "\n\n".join([rt.tr("Which one?"), *choices, *more])
    if verb == "retry" and (remote := matching.failed_at_sender(context, said.replied)):
        with rt.db.transaction():
            announce(rt, remote, "retry", by=OWNER.name)
        return rt.tr(
            "Asked {device} to retry: {text}", device=remote.via, text=gist(rt, remote.text)
        )
    raise RelayError(
        rt.tr(
            "{device} knows no 명령 by that. If it has just been sent, try again in a moment. "
            "Otherwise use /pending in the chat of the device that sent it.",
            device=rt.settings.here,
        )
    )


def _act(context: Context, said: Said, verb: str, message_id: str) -> str:
    if verb == "stop":
        asked = call(stop, context, {"id": message_id})
        if asked.stopped:
            return context.rt.tr("Cancelled.")
        text = gist(context.rt, store.find(context.rt, asked.id).chat_text)
        return context.rt.tr("Asked {agent} to stop: {text}", agent=asked.address, text=text)
    if verb == "retry" and _must_wait(context.rt, said):
        known = store.find(context.rt, message_id)
        if known.is_from_here and not known.is_pending:
            _hold(context.rt, said, known.id)
    given = {"id": message_id}
    done = call(retry, context, given) if verb == "retry" else call(cancel, context, given)
    tr, text = context.rt.tr, gist(context.rt, done.message.chat_text)
    if done.worker:
        outcome = tr("Asked {agent} to go on: {text}", agent=done.worker, text=text)
    elif done.asked and verb == "retry":
        outcome = tr("Asked {device} to retry: {text}", device=done.asked, text=text)
    elif done.asked:
        outcome = tr("Asked {device} to cancel: {text}", device=done.asked, text=text)
    elif verb == "retry":
        outcome = tr("Sent again: {text}", text=text)
    else:
        outcome = tr("Cancelled: {text}", text=text)
    return f"{outcome}\n{done.message.id}"


def _pause(context: Context, said: Said) -> str:
    return context.rt.tr(call(pause, context, {}).words())


def _resume(context: Context, said: Said) -> str:
    """Skip it if a /pause is queued behind it, or agents would be woken in between."""
    for update in updates.unhandled(context.rt) if said.is_followed else ():
        later = update.content.message
        if later and later.is_from(owner_id(context.rt.settings)) and not later.is_forwarded:
            typed = parse_command(later.formatted.plain)
            if typed and typed.name == "pause":
                return context.rt.tr("Not resumed, because a /pause follows.")
    return context.rt.tr(call(resume, context, {}).words())


def _help(context: Context) -> str:
    settings = context.rt.settings
    devices = ", ".join(f"{device.emoji} {device.name}" for device in settings.table.in_use)
    return context.rt.tr(
        "/retry, /cancel and /stop take an id, or a reply to an order.\n\n"
        "/send FROM TO TYPE text\n"
        "or a whole line: [mac->wsl] [명령] text\n"
        "Devices: {devices}\n"
        "Types: 명령, 결과, 알림, 상태",
        devices=devices,
    )


CHAT: ChatPart = ChatPart(
    commands=[
        Command("recent", phrase("The latest messages"), _recent),
        Command("stop", phrase("Stop the work on a 명령"), _stop, acts=True),
        Command("pause", phrase("Wake no agent anywhere"), _pause, acts=True),
        Command("resume", phrase("Undo /pause, and release the brake"), _resume, acts=True),
        Command("send", "", _send, acts=True, in_menu=False),
        Command("retry", "", partial(_amend, "retry"), acts=True, in_menu=False),
        Command("cancel", "", partial(_amend, "cancel"), acts=True, in_menu=False),
    ],
    kinds=[BACKLOG, UPDATES, REPOSTS],
    taps={"stop": _stop_tapped},
    text=_line,
    edited=edits.follow_send,
    help=_help,
)
