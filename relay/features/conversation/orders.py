"""Turning what the owner has sent into a 명령, once it is known whom it is for."""

import threading
from collections.abc import Sequence

from relay.errors import RelayError, UsageError
from relay.faces.chat import downloads
from relay.faces.chat.incoming import Media
from relay.faces.chat.part import Said
from relay.features.conversation import routing, rules, voice
from relay.features.conversation.progress import cards
from relay.features.messages.api import (
    LINE,
    MOST_FILES,
    Hold,
    Manner,
    find_message,
    get_message,
    is_paused,
    order,
    put_hold,
    replied_to,
)
from relay.operations.context import Context, Face
from relay.operations.dispatch import call
from relay.protocol.addresses import Address
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.system.programs import Stopped
from relay.telegram import post_queue, topics
from relay.telegram.post import Place, Post, SentPost, Upload
from relay.telegram.post_queue import Kind, Priority

# The first post of an agent's topic. Its subject is the address.
TOPIC = Kind("topic", Priority.LINE)
# What relay has to say of an order as it is given. Its subject is the order's id.
REMARK = Kind("remark", Priority.ANSWER)


class OrderDraft(LazyModel):
    """All that makes an order, but the bytes of its files. `at` is when the owner last acted."""

    id: str
    to: Address
    text: str
    place: Place
    pieces: list[SentPost]
    at: float
    joins: bool = False
    files: list[Media] = []
    re: str | None = None
    quoted: str | None = None
    replied: str | None = None
    spoken: str = ""

    @property
    def has_voice(self) -> bool:
        return any(file.is_spoken for file in self.files)


def draft(context: Context, said: Said, to: Address, text: str, *, joins: bool) -> OrderDraft:
    """`text` is the end of `said.plain`. Raise RelayError if no order can be made of it."""
    rt, files, quote = context.rt, [*said.files], said.quote
    first, replied = replied_to(rt, said).get(to), said.replied
    if replied and not first:
        quote = quote or replied.words
        # A file of the bot's with no known subject is the mailbox, and no attachment.
        if replied.media and (said.subjects or not replied.is_from(said.sent.bot_id)):
            files.append(replied.media._replace(is_spoken=False))
    if len(files) > MOST_FILES:
        raise UsageError(
            rt.tr("an order takes at most {most} files, so nothing was sent.", most=MOST_FILES)
        )
    downloads.check_sizes(rt, files)
    return OrderDraft(
        id=context.id,
        to=to,
        text=said.marked(text) if text.strip() else "",
        place=said.place,
        pieces=[*said.pieces],
        at=said.at,
        joins=joins,
        files=files,
        re=first,
        quoted="\n\n".join(filter(None, [quote, said.forwarded])) or None,
        replied=replied.words if replied and first else None,
    )


def fetch(
    rt: Runtime, given: OrderDraft, stop: threading.Event | None = None
) -> tuple[OrderDraft, list[Upload], list[str]]:
    """Do what takes time. Return the draft with its voice notes' words, its files, and remarks."""
    uploads, words, remarks = downloads.fetch(rt, given.place, given.files), [given.text], []
    for media, upload in zip(given.files, uploads, strict=True):
        if not media.is_spoken:
            continue
        try:
            words.append(voice.transcribe(rt, upload.data, stop))
        except Stopped:
            raise
        except RelayError as error:
            remarks.append(
                rt.tr(
                    "{address} gets only the voice note's file, and not its words: {why}",
                    address=given.to,
                    why=rt.redact(str(error)),
                )
            )
    heard = {"text": "\n".join(filter(None, words)), "spoken": "\n".join(words[1:])}
    return given.model_copy(update=heard), uploads, remarks


def give(
    rt: Runtime,
    given: OrderDraft,
    uploads: Sequence[Upload] = (),
    remarks: Sequence[str] = (),
    *,
    is_spoken: bool = False,
) -> None:
    """Commit the order, unless that has been done. It touches no network."""
    manner = manner_of(rt, given.to, "" if is_spoken else given.text, joins=given.joins)
    if manner is Manner.COMMAND and given.files:
        raise UsageError(rt.tr("a command takes no files, so nothing was sent."))
    fields = given.model_dump(include={"re", "quoted", "replied"}) | {
        "to": str(given.to),
        "text": given.text or " ".join(f"📎 {file.name}" for file in uploads),
        "files": [(file.name, file.data) for file in uploads],
        "manner": manner,
    }
    with rt.db.transaction():
        if get_message(rt, given.id):
            return
        note_typed(rt, given)
        put_hold(rt, Hold(given.id, "typed", given.place.bot, given.at))
        call(order, Context(rt, id=given.id, face=Face.CHAT), fields)
        if given.spoken:
            cards.show_spoken(rt, find_message(rt, given.id), given.spoken)
        if told := [*remarks, *_obstacles(rt, given.to)]:
            remark(rt, given, "\n\n".join(told))
        _settle_topics(rt, given)


def note_typed(rt: Runtime, given: OrderDraft) -> None:
    """Record which messages in the chat stand for the order, for its posts and for edits."""
    for piece in given.pieces:
        post_queue.remember(rt, LINE, [given.id], given.place, piece)


def remark(rt: Runtime, given: OrderDraft, text: str) -> None:
    post = Post(text[:2000], reply_to=given.pieces[0].number)
    post_queue.add(rt, REMARK, given.id, given.place, post)


def manner_of(rt: Runtime, to: Address, typed: str, *, joins: bool) -> Manner | None:
    """Say how the owner's words reach an agent, or refuse a command that it cannot run."""
    if rules.command_in(typed):
        check_commandable(rt, to)
        return Manner.COMMAND
    return Manner.JOINS if joins else None


def check_commandable(rt: Runtime, to: Address) -> None:
    entry = routing.known_agents(rt).get(to)
    if to.agent is None:
        why = rt.tr("{address} is a device, and only an agent runs commands.", address=to)
    elif entry is None:
        why = rt.tr("{address} is no agent that has joined, so it runs no commands.", address=to)
    elif entry.engine == "hook":
        why = rt.tr("{address} is a hook, which runs no commands.", address=to)
    elif not entry.is_running:
        why = rt.tr("{address} is not running. /agents can start it.", address=to)
    else:
        return
    way_on = rt.tr("Nothing was sent. To send it as words, put it in backticks.")
    raise RelayError(f"{why} {way_on}")


def _obstacles(rt: Runtime, to: Address) -> list[str]:
    if is_paused(rt):
        return [rt.tr("relay is paused, so this waits. /resume lets it go.")]
    if to == (rt.settings.here, None) and routing.unaddressed_taker(rt) is None:
        return [rt.tr("Nothing is reading on {device}, so this waits. See /agents.", device=to)]
    return []


def _settle_topics(rt: Runtime, given: OrderDraft) -> None:
    """Give the agent a topic, and let the one that the order was typed in stay with it."""
    chat, name = given.pieces[0], str(given.to)
    if chat.chat_id < 0:
        return
    if given.place.thread and given.to.agent:
        topics.adopt(rt.db, chat, given.place.thread, name)
    is_wanted = topics.are_on(rt.db, chat.bot_id) and given.to in routing.known_agents(rt)
    is_planned = post_queue.is_waiting(rt, TOPIC, name)
    if is_wanted and not is_planned and (new := topics.plan(rt.db, chat, name)):
        # Telegram's apps do not show a topic that is empty.
        opening = rt.tr("What you write in the topic {address} goes to that agent.", address=name)
        post_queue.add(
            rt, TOPIC, name, given.place._replace(thread=new), Post(opening, silent=True)
        )
