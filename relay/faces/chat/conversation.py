"""Working through what has arrived, in order: finding each message's handler, and answering."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from relay.errors import RelayError, SettingsError, UsageError
from relay.faces.chat import listening, pieces, updates
from relay.faces.chat.commands import Typed, by_name, parse_command
from relay.faces.chat.incoming import ChatMessage
from relay.faces.chat.part import PASS, Answer, Pass, Said, explain, parts_of
from relay.faces.chat.updates import Update
from relay.operations.context import Context, Face
from relay.protocol.language import phrase
from relay.protocol.text import LINE_LIMIT, for_terminal, split
from relay.runtime import Runtime
from relay.settings.routing import owner_id, route
from relay.telegram import post_queue
from relay.telegram.courier import subjects_of
from relay.telegram.post import Post, SentPost
from relay.telegram.post_queue import Kind, Priority

ANSWER = Kind("answer", Priority.ANSWER)
UNREADABLE = phrase(
    "relay cannot read this kind of message, so nothing was sent. "
    "It takes text, photos, files, voice and video."
)
FORGOTTEN = phrase("That edit came too late, and changes nothing: relay no longer has the message.")


def handle_next(rt: Runtime, waiting: list[Update]) -> float | None:
    """Handle the oldest message. Return the seconds until there may be more to do, if known."""
    owner = owner_id(rt.settings)
    others = [update for update in waiting if not update.content.callback_query]
    ours = [
        (update, message)
        for update in others
        if (message := update.content.written) and message.is_from(owner) and not message.is_service
    ]
    if len(ours) < len(others):
        updates.mark_handled(rt, (each for each in others if all(each is not u for u, _ in ours)))
        return 0
    if not ours or ours[0][0].must_wait(waiting):
        return None
    (first, opening), *later = ours
    if (place := first.place(rt, opening)) and listening.may_have_more(rt, place.bot):
        return None
    if first.content.edited_message:
        _handle_edit(rt, first, opening, is_followed=len(waiting) > 1)
        return 0
    taken, messages = [first], [opening]
    for update, message in later:
        if update.content.message and (update.bot_id, message.chat) == (first.bot_id, opening.chat):
            if not pieces.continues(messages, message):
                break
            taken.append(update)
            messages.append(message)
    else:
        age, patience = rt.now() - taken[-1].at, pieces.patience(messages[-1])
        if 0 <= age < patience:
            return patience - age
    said = _said(rt, first, messages, is_followed=len(waiting) > len(taken))
    answer = _answer(rt, first, said) if said else None
    with rt.db.transaction():
        updates.keep_pieces(rt, taken)
        _finish(rt, taken, said, answer)
    return 0


def _handle_edit(rt: Runtime, update: Update, edited: ChatMessage, *, is_followed: bool) -> None:
    old = updates.pieces_before(rt, update, edited)
    new = [edited if each.message_id == edited.message_id else each for each in old] or [edited]
    said, answer = _said(rt, update, new, is_followed=is_followed), None
    if said and not old:
        is_ours = said.text and (edited.chat.id > 0 or said.subjects)
        answer = Post(rt.tr(FORGOTTEN)) if is_ours else None
    # Telegram also reports changes that are not the owner's, such as a reaction or a preview.
    elif said and (before := _said(rt, update, old)) and _differ(before, said):
        answer = _answer(rt, update, replace(said, at=edited.edit_date or said.at), before)
    with rt.db.transaction():
        updates.keep_edit(rt, update, edited)
        _finish(rt, [update], said, answer)


def _differ(one: Said, other: Said) -> bool:
    return one.text != other.text or not one.has_files_of(other)


def _finish(rt: Runtime, taken: list[Update], said: Said | None, answer: Post | None) -> None:
    updates.mark_handled(rt, taken)
    if said and answer:
        reply = replace(answer, reply_to=said.number)
        post_queue.add(rt, ANSWER, taken[0].call_id, said.place, reply)


def _said(
    rt: Runtime, update: Update, messages: list[ChatMessage], *, is_followed: bool = False
) -> Said | None:
    """Return None for forwards alone: they are others' words, and only go with the owner's."""
    own = [message for message in messages if not message.is_forwarded]
    if not own or (place := update.place(rt, own[0])) is None:
        return None
    replied = own[0].replied
    return Said(
        pieces.joined(own),
        place,
        [update.sent(message) for message in own],
        at=own[0].date,
        is_followed=is_followed,
        replied=replied,
        subjects=_subjects(rt, update.sent(replied)) if replied else [],
        files=[message.media for message in messages if message.media],
        quote=own[0].quote.words if own[0].quote else None,
        forwarded=pieces.joined([each for each in messages if each.is_forwarded]).marked() or None,
    )


def _subjects(rt: Runtime, sent: SentPost) -> list[tuple[str, str]]:
    subjects = subjects_of(rt, sent)
    orders = (part.order_of(rt, subjects) for part in parts_of(rt) if part.order_of)
    return subjects + [("order", each) for each in orders if each]


def _answer(rt: Runtime, update: Update, said: Said, before: Said | None = None) -> Post | None:
    warnings: list[str] = []
    context = Context(rt, warn=warnings.append, id=update.call_id, face=Face.CHAT)
    try:
        amended = _amend(context, before, said) if before else PASS
        answer = _obey(context, said, update.bot_name) if amended is PASS else amended
    except Exception as error:
        answer = explain(rt, error)
    if isinstance(answer, Post) or not (answer or warnings):
        return answer or None
    whole = "\n\n".join([answer or "", *(f"⚠️ {rt.tr(warning)}" for warning in warnings)]).strip()
    parts = list(islice(split(for_terminal(rt.settings.redact(whole)), LINE_LIMIT - 1), 2))
    return Post(parts[0] + "…" * (len(parts) - 1))


def _amend(context: Context, before: Said, said: Said) -> Answer | Pass:
    answers = (part.edited(context, before, said) for part in parts_of(context.rt) if part.edited)
    return next((answer for answer in answers if answer is not PASS), PASS)


def _obey(context: Context, said: Said, bot_name: str) -> Answer:
    rt, typed = context.rt, parse_command(said.plain)
    commands = by_name(rt)
    named = commands.get(typed.name, []) if typed else []
    if said.sent.chat_id < 0 and not _is_for_this_bot(rt, said, typed, bot_name):
        if not typed or not named or typed.bot or not _is_our_group(rt, said.sent.chat_id):
            return None
        if any(command.acts for command in named):
            raise UsageError(
                rt.tr(
                    "every bot in this group may have heard that, so none acts on it. "
                    "Write {command}.",
                    command=f"/{typed.name}@{bot_name}",
                )
            )
    if not said.text and not said.files:
        raise RelayError(rt.tr(UNREADABLE))
    if typed and named:
        answers = [command.run(context, replace(said, rest=typed.rest)) for command in named]
        return "\n\n".join(str(each) for each in answers if each) if answers[1:] else answers[0]
    parts = parts_of(rt)
    for kind, subject in said.subjects:
        for on_reply in (part.replies[kind] for part in parts if kind in part.replies):
            if (reply := on_reply(context, said, subject)) is not PASS:
                return reply
    texts = (part.text(context, said) for part in parts if part.text)
    return next((answer for answer in texts if answer is not PASS), None)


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
