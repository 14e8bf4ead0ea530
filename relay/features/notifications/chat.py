"""Notifications in the chat: their pushes, `/mute`, `/unmute` and the button on a repeat."""

from relay.faces.chat.part import ChatPart, Command, Said, Tap
from relay.features.notifications import operations, store, wording
from relay.features.notifications.pushes import PUSH, REPEATS
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.language import phrase
from relay.protocol.text import excerpt
from relay.protocol.times import parse_duration, span


def _mute(context: Context, said: Said) -> str:
    name, _, duration = said.rest.strip().rpartition(" ")
    if name:
        return _set_mute(context, {"name": name, "seconds": parse_duration(duration)})
    rt, now = context.rt, context.rt.now()
    lines = [
        rt.tr(
            "{name}: {time} more, {count:,} held",
            name=mute.name,
            time=span(mute.until - now),
            count=mute.held,
        )
        for mute in store.mutes(rt.db, now)
    ] or [rt.tr("Nothing is muted.")]
    return "\n".join([*lines, rt.tr("To mute: /mute TOPIC_OR_SOURCE 2h")])


def _unmute(context: Context, said: Said) -> str:
    if not said.rest.strip():
        return context.rt.tr("Say which: /unmute TOPIC_OR_SOURCE. /mute lists them.")
    ended = call(operations.unmute, context, {"name": said.rest})
    return context.rt.tr("Unmuted. Pushes held: {count:,}.", count=ended.held)


def _tapped(context: Context, tap: Tap) -> str:
    db = context.rt.db
    tapped = store.at(db, store.position_named(db, tap.data, "the button"))
    return _set_mute(context, wording.mute_request(tapped))


def _set_mute(context: Context, asked: dict[str, object]) -> str:
    began = context.rt.now()
    muted = call(operations.mute, context, asked)
    left = span(muted.until.timestamp() - began + 1)  # Its end is rounded to the second.
    return context.rt.tr(
        "Muted {name} for {time}. /unmute ends that.", name=excerpt(muted.name), time=left
    )


CHAT: ChatPart = ChatPart(
    commands=[
        Command("mute", phrase("Hold a topic's or a source's pushes"), _mute, acts=True),
        Command("unmute", phrase("End a mute"), _unmute, acts=True),
    ],
    kinds=[PUSH, REPEATS],
    taps={"mute": _tapped},
)
