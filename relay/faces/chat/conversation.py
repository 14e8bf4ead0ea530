"""Working through what has arrived, in order: finding each message's handler, and answering."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from relay.errors import RelayError, SettingsError, UsageError, did_you_mean
from relay.faces.chat import failures, menu, pieces, updates
from relay.faces.chat.incoming import ChatMessage
from relay.faces.chat.parser import Typed, parse_command
from relay.faces.chat.part import CHAT, PASS, Answer, Said
from relay.faces.chat.updates import Update
from relay.operations.context import Context, Face
from relay.protocol.text import LINE_LIMIT, for_terminal, split
from relay.runtime import Runtime
from relay.settings.routing import owner_id, route
from relay.telegram import outbox
from relay.telegram.outbox import Kind, Priority
from relay.telegram.post import Post

ANSWER = Kind("answer", Priority.ANSWER)
UNREADABLE = (
    "relay cannot read this kind of message, so nothing was sent. "
    "It takes text, photos, files, voice and video."
)


def handle_next(rt: Runtime, waiting: list[Update]) -> float | None:
    """Handle the oldest message. Return the seconds until there may be more to do, if known."""
    owner = owner_id(rt.settings)
    others = [update for update in waiting if not update.content.callback_query]
    ours = [
        (update, message)
        for update in others
        if (message := update.content.message) and message.is_from(owner) and not message.is_service
    ]
    if len(ours) < len(others):
        updates.mark_handled(rt, (each for each in others if all(each is not u for u, _ in ours)))
        return 0
    if not ours or ours[0][0].must_wait(waiting):
        return None
    (first, opening), *later = ours
    taken, messages = [first], [opening]
    for update, message in later:
        if (update.bot_id, message.chat) == (first.bot_id, opening.chat):
            if not pieces.continues(messages, message):
                break
            taken.append(update)
            messages.append(message)
    else:
        age, patience = rt.now() - taken[-1].at, pieces.patience(messages[-1])
        if 0 <= age < patience:
            return patience - age
    said = _said(rt, first, messages)
    answer = said and _answer(rt, first, said)
    with rt.db.transaction():
        updates.mark_handled(rt, taken)
        if said and answer:
            outbox.add(rt, ANSWER, first.call_id, said.place, replace(answer, reply_to=said.number))
    return 0


def _said(rt: Runtime, update: Update, messages: list[ChatMessage]) -> Said | None:
    """A forward is someone else's words, so it counts only as the material of the owner's own."""
    own = [message for message in messages if not message.is_forwarded]
    if not own or (place := update.place(rt, own[0])) is None:
        return None
    replied = own[0].replied
    return Said(
        pieces.joined(own),
        place,
        [update.sent(message) for message in own],
        replied=replied,
        subjects=outbox.about(rt, update.sent(replied)) if replied else [],
        files=[message.media for message in messages if message.media],
        quote=own[0].quote.text if own[0].quote else None,
        forwarded=pieces.joined([each for each in messages if each.is_forwarded]) or None,
    )


def _answer(rt: Runtime, update: Update, said: Said) -> Post | None:
    warnings: list[str] = []
    context = Context(rt, warn=warnings.append, id=update.call_id, face=Face.CHAT)
    try:
        answer = _obey(context, said, update.bot_name)
    except Exception as error:
        answer = failures.explain(rt, error)
    if isinstance(answer, Post) or not (answer or warnings):
        return answer or None
    whole = "\n\n".join([answer or "", *(f"⚠️ {warning}" for warning in warnings)]).strip()
    parts = list(islice(split(for_terminal(rt.settings.redact(whole)), LINE_LIMIT - 1), 2))
    return Post(parts[0] + "…" * (len(parts) - 1))


def _obey(context: Context, said: Said, bot_name: str) -> Answer:
    rt, typed = context.rt, parse_command(said.text)
    commands = menu.commands(rt)
    named = commands.get(typed.name, []) if typed else []
    if said.sent.chat_id < 0 and not _is_for_this_bot(rt, said, typed, bot_name):
        if not typed or not named or typed.bot or not _is_our_group(rt, said.sent.chat_id):
            return None
        if any(command.acts for command in named):
            raise UsageError(
                "every bot in this group may have heard that, so none acts on it. "
                f"Write /{typed.name}@{bot_name}."
            )
    if not said.text and not said.files:
        raise RelayError(UNREADABLE)
    if typed and named:
        answers = [command.run(context, replace(said, rest=typed.rest)) for command in named]
        return "\n\n".join(str(each) for each in answers if each) if answers[1:] else answers[0]
    parts = rt.gather(CHAT)
    for kind, subject in said.subjects:
        for on_reply in (part.replies[kind] for part in parts if kind in part.replies):
            if (reply := on_reply(context, said, subject)) is not PASS:
                return reply
    answer = next(part.text for part in parts if part.text)(context, said)
    if typed is None:
        return answer
    hint = did_you_mean(f"/{typed.name}", [f"/{name}" for name in commands])
    return f"relay has no /{typed.name[:32]}, so that went on as an order.{hint}"


def _is_for_this_bot(rt: Runtime, said: Said, typed: Typed | None, bot_name: str) -> bool:
    """In a group the owner picks one bot: by its name, or by replying to a message of its."""
    if not _is_our_group(rt, said.sent.chat_id):
        return False
    if typed and typed.bot:
        return typed.bot == bot_name.lower()
    return bool(said.subjects or (said.replied and said.replied.is_from(said.sent.bot_id)))


def _is_our_group(rt: Runtime, chat_id: int) -> bool:
    """Answers show messages, so they go to no group but the one that sees the lines anyway."""
    with suppress(SettingsError):
        ours = route(rt.settings.require_device(), rt.settings)
        return chat_id in (ours.chat_id, rt.poster.current(ours).chat_id)
    return False
