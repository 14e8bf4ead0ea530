"""Posting a plain send's line at once, past the post queue."""

import time

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.lines import layout
from relay.features.messages.model import Message
from relay.features.messages.sending import departures
from relay.protocol.states import Event
from relay.runtime import Runtime
from relay.settings.routing import Route
from relay.store.locks import is_held
from relay.system.connections import CONNECT_SECONDS, Unreachable
from relay.system.logs import log
from relay.telegram import post_queue
from relay.telegram.failures import Flooded, Uncertain
from relay.telegram.post import Post, SentPost
from relay.telegram.poster import MOVED_CHATS

PATIENCE_SECONDS = 60.0
_LAST_UNREACHABLE = "messaging.last_unreachable"


def post_now(rt: Runtime, message: Message, started: float) -> Message:
    """Post a plain send in its turn, and commit the outcome. The caller holds its lock."""
    give_up, offset = time.monotonic() + PATIENCE_SECONDS, rt.clock.offset
    place = layout.place_of(rt, message)
    try:
        route = place.route(rt.settings)
        _wait_for_turn(rt, message, started, give_up)
        sent = [_patiently(rt, route, step(), give_up) for step in layout.steps(rt, message)]
    except RelayError as error:
        event = _event_for(error)
        log.info("line.failed", message_id=message.id, detail=str(event))
        with rt.db.transaction():
            if event is Event.UNREACHABLE:
                rt.db.remember(_LAST_UNREACHABLE, [time.time(), str(error)])
            return departures.fail(rt, message.id, event, str(error))
    except KeyboardInterrupt:
        departures.fail(rt, message.id, Event.UNCERTAIN, "the send was interrupted.")
        raise
    for file, upload in zip(message.files, sent, strict=False):
        file.file_id = upload.file_id
    with rt.db.transaction():
        for each in sent:
            post_queue.remember(rt, layout.LINE, [message.id], place, each)
        return departures.accept(rt, message, rt.clock.offset - offset)


def report_moved_chat(rt: Runtime, route: Route) -> None:
    """Tell the owner, once, that lines now follow a group to its new id."""
    if route.chat_id < 0 and (new := rt.db.recall(MOVED_CHATS, {}).get(str(route.chat_id))):
        rt.alert(
            rt.tr("The group {old} is now the supergroup {new}", old=route.chat_id, new=new),
            rt.tr(
                "relay follows it. Put the new id in {setting}, on every device.",
                setting=route.source,
            ),
            source="relay:telegram",
            once=f"moved:{route.chat_id}",
        )


def _wait_for_turn(rt: Runtime, message: Message, started: float, give_up: float) -> None:
    """Wait for the earlier plain sends to the same device, in this process or any other."""
    while ahead := store.plain_send_before(rt, message):
        while is_held(departures.lock_path(rt, ahead)):
            if time.monotonic() > give_up:
                raise RelayError("earlier sends kept the chat busy for 60 s. Try --queue.")
            time.sleep(0.01)
        departures.fail_abandoned(rt)
    # Behind others on a dead network, each would otherwise wait out a timeout of its own.
    if time.time() - started > CONNECT_SECONDS / 2:
        at, error = rt.db.recall(_LAST_UNREACHABLE, (0, ""))
        if started < at <= time.time() < at + 1:
            raise Unreachable(error)


def _patiently(rt: Runtime, route: Route, post: Post, give_up: float) -> SentPost:
    while True:
        try:
            return rt.poster.post(route, post)
        except Flooded as flood:
            if time.monotonic() + flood.seconds > give_up:
                raise RelayError(f"{flood} That is too long; try later, or use --queue.") from None
            log.info("line.postponed", device=route.bot.device, wait_seconds=flood.seconds)
            time.sleep(flood.seconds)


def _event_for(error: RelayError) -> Event:
    if isinstance(error, Uncertain):
        return Event.UNCERTAIN
    return Event.UNREACHABLE if isinstance(error, Unreachable) else Event.REFUSED
