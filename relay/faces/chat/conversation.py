"""Working through what has arrived, in order: finding each message's handler, and answering."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from relay.errors import Crashed, RelayError, SettingsError, StoreError, UsageError, did_you_mean
from relay.faces.chat import menu, updates
from relay.faces.chat.parser import Typed, parse_command
from relay.faces.chat.part import CHAT, PASS, Answer, Said
from relay.faces.chat.updates import ChatMessage, Update
from relay.operations.context import Context, Face
from relay.operations.dispatch import classify
from relay.protocol.text import LINE_LIMIT, for_terminal, split
from relay.runtime import Runtime
from relay.settings.routing import owner_id, route
from relay.store.locks import FileLock
from relay.system import runner
from relay.telegram import outbox
from relay.telegram.outbox import Kind, Priority
from relay.telegram.post import Place, Post, Sent

ANSWER = Kind("answer", Priority.ANSWER)
_MEDIA = ("photo", "document", "voice", "video", "video_note", "audio", "sticker", "location")


async def run(rt: Runtime) -> None:
    with rt.db.signal("updates") as changed:
        while True:
            if not await runner.run(_handle_next, rt):
                await changed.wait()


def _handle_next(rt: Runtime) -> bool:
    # After a change of settings, the last task's thread may still be at work.
    with FileLock(rt.paths.locks / "chat"):
        if not (waiting := updates.unhandled(rt, 1)):
            return False
        update, said, answer = waiting[0], None, None
        if (message := update.content.message) and (said := _said(rt, update, message)):
            answer = _answer(rt, update, said)
        with rt.db.transaction():
            updates.mark_handled(rt, update)
            if said and answer:
                reply = replace(answer, reply_to=said.number)
                outbox.add(rt, ANSWER, update.call_id, said.place, reply)
    return True


def _said(rt: Runtime, update: Update, message: ChatMessage) -> Said | None:
    """Return the owner's own words. A stranger's, a forward and a service line give None."""
    is_owners = message.sender and message.sender.id == owner_id(rt.settings)
    if not is_owners or message.is_forwarded or not (message.text or message.has(*_MEDIA)):
        return None
    sent, replied = (
        Sent(update.bot_id, message.chat.id, message.message_id),
        message.reply_to_message,
    )
    subjects = outbox.about(rt, sent._replace(number=replied.message_id)) if replied else []
    return Said(message.text or "", Place(chat=sent.chat_id), sent, "", replied, subjects)


def _answer(rt: Runtime, update: Update, said: Said) -> Post | None:
    warnings: list[str] = []
    context = Context(rt, warn=warnings.append, id=update.call_id, face=Face.CHAT)
    try:
        answer = _obey(context, said, update.bot_name)
    except StoreError:
        raise  # The update stays, for when the disk works again.
    except Exception as failure:
        error = classify(rt, failure)
        fault = "this is a fault in relay. See the daemon's log, and please report it."
        answer = f"ERROR: {fault if isinstance(error, Crashed) else error}"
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
    if not said.text:
        raise RelayError("relay reads only text here. Send a file with `relay send --file`.")
    if typed and named:
        answers = [command.run(context, replace(said, rest=typed.rest)) for command in named]
        return "\n\n".join(str(each) for each in answers if each) if answers[1:] else answers[0]
    parts = rt.gather(CHAT)
    for kind, subject in () if typed else said.subjects:
        for on_reply in (part.replies[kind] for part in parts if kind in part.replies):
            if (reply := on_reply(context, said, subject)) is not PASS:
                return reply
    answer = next(part.text for part in parts if part.text)(context, said)
    if typed is None:
        return answer
    hint = did_you_mean(f"/{typed.name}", [f"/{name}" for name in commands])
    return f"relay has no /{typed.name[:32]}, so that went to this device's agent.{hint}"


def _is_for_this_bot(rt: Runtime, said: Said, typed: Typed | None, bot_name: str) -> bool:
    """In a group the owner picks one bot, by its name or by replying to it."""
    if not _is_our_group(rt, said.sent.chat_id):
        return False
    if typed and typed.bot:
        return typed.bot == bot_name.lower()
    author = said.replied and said.replied.sender
    return bool(author and author.id == said.sent.bot_id)


def _is_our_group(rt: Runtime, chat_id: int) -> bool:
    """Answers show messages, so they go to no group but the one that sees the lines anyway."""
    with suppress(SettingsError):
        ours = route(rt.settings.require_device(), rt.settings)
        return chat_id in (ours.chat_id, rt.poster.current(ours).chat_id)
    return False
