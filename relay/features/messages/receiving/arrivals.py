"""What the `message` and `event` envelopes of other devices do here."""

from contextlib import suppress

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.attachments import MOST_FILES, safe_names
from relay.features.messages.holding import brake
from relay.features.messages.lines import feedback, reposts
from relay.features.messages.model import KIND, Manner, Message, OrderNews, WireMessage
from relay.features.messages.orders import cancellation, events, succession, threads
from relay.features.messages.orders.events import WireEvent, WireProgress, announce
from relay.features.messages.receiving.readers import make_untaken
from relay.features.messages.sending import departures, sender
from relay.protocol.addresses import parse_address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.ids import is_id
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope, Handler
from relay.sync.peers import first_run


def _read(rt: Runtime, envelope: Envelope, via: str | None) -> tuple[WireMessage, Message]:
    wire = WireMessage.model_validate(envelope.body)
    if not is_id(envelope.id) or len(wire.files) > MOST_FILES:
        raise RelayError("its id or its list of files is malformed.")
    for file, name in zip(wire.files, safe_names(f.name for f in wire.files), strict=True):
        file.name = name
    # It may have left before one of its devices was renamed.
    party = rt.settings.table.party
    wire.sender, wire.recipient = party(wire.sender).name, party(wire.recipient).name
    if wire.home and wire.home != rt.settings.here:
        via = party(wire.home).name
    return wire, _from_peer(rt, envelope.id, wire, via, attempt=envelope.attempt)


def _from_peer(
    rt: Runtime, message_id: str, wire: WireMessage, via: str | None, attempt: int = 1
) -> Message:
    # With no origin, trust FROM only on a first attempt: anyone can retry the owner's message.
    claimed = wire.origin or (wire.sender if attempt == 1 else "")
    wire.origin = _believed(rt, claimed, via or rt.settings.require_device())
    if wire.origin != OWNER.name and wire.manner is not Manner.ITEM:
        wire.manner = None
    return Message.from_wire(message_id, wire, via=via, attempt=attempt, departed=True)


def _believed(rt: Runtime, origin: str, peer: str) -> str:
    """A peer may claim itself, its own agents or the owner as origin, but no other device."""
    if origin == OWNER.name:
        return origin
    with suppress(RelayError):
        if (address := parse_address(origin, rt.settings.table)).device == peer:
            return str(address)
    return peer


def _receive_message(rt: Runtime, envelope: Envelope) -> None:
    wire, fresh = _read(rt, envelope, envelope.peer)
    if fresh.recipient != rt.settings.here:
        raise RelayError(f"it is addressed to {fresh.recipient}.")
    message = store.get(rt, fresh.id)
    if message is None:
        store.add(rt, message := fresh)
    elif succession.follow(rt, message, fresh):
        pass
    elif message.arrived >= fresh.attempt or len(message.earlier_runs) > len(fresh.earlier_runs):
        return
    elif message.attempt < fresh.attempt:
        message.renew(fresh, rt.now())
        if message.status.detail == "taken":
            announce(rt, message, "taken")
    # A message that this device sent before it had a name needs no download and no matching.
    sent_elsewhere = message.via is not None or bool(message.earlier_runs)
    # A device that does not know the 명령 cannot fill in its return address.
    if message.to_agent is None and (order := store.get(rt, message.answers)):
        message.match(order)
    if message.type is MessageType.RESULT and sent_elsewhere:
        threads.match_result(rt, message)
        threads.close_order(rt, message, skip=[envelope.peer] if wire.closed else [])
    if sent_elsewhere:
        message.attach(fresh.files)
    message.arrive(rt.now(), backlog=message.sent_at < first_run(rt))
    make_untaken(rt, message, ready=not (message.files and sent_elsewhere))
    if message.earlier_runs:
        succession.arrived(rt, message)
    store.save(rt, message)


def _acknowledged(rt: Runtime, envelope: Envelope) -> None:
    message = store.get(rt, envelope.id)
    if message is not None and message.attempt == envelope.attempt:
        message.deliver(rt.now())
        store.save(rt, message)


def _rejected(rt: Runtime, envelope: Envelope) -> None:
    if message := store.get(rt, envelope.id):
        why = f"{envelope.peer} could not read it: {envelope.body['reason']} Upgrade relay there."
        message.set_aside(rt.now(), why)
        store.save(rt, message)


def _restored(rt: Runtime, envelope: Envelope) -> None:
    _, message = _read(rt, envelope, None)
    known = store.get(rt, message.id)
    if known is None or known.attempt < message.attempt or not known.departed:
        message.accept(rt.now(), "found in this device's mailbox")
        (store.add if known is None else store.save)(rt, message)
        threads.close_order(rt, message, skip=[message.recipient])


def _receive_event(rt: Runtime, envelope: Envelope) -> None:
    news = WireEvent.model_validate(envelope.body)
    message = store.get(rt, news.message)
    if message is None:
        return
    if news.event == "answered":
        _answered(rt, message, news, envelope.peer)
    elif news.attempt != message.attempt:
        return
    elif news.event == "retry":
        if message.is_from_here:
            sender.begin_attempt(rt, message, by=_believed(rt, news.by, envelope.peer), queue=True)
    else:
        if news.event == "taken":
            message.take(news.at)
            feedback.react(rt, message)
        elif news.event == "joined":
            message.join(news.by, news.at)
        elif news.event == "cancelled":
            cancellation.mark_cancelled(rt, message)
        elif message.is_here(rt.settings.here):
            cancellation.grant(rt, message)
        store.save(rt, message)


def _answered(rt: Runtime, order: Message, news: WireEvent, peer: str) -> None:
    if news.result_id is None or news.result is None:
        raise RelayError("it says that a 명령 was answered, but has no 결과.")
    is_new = store.get(rt, news.result_id) is None
    result = _keep_copy(rt, news.result_id, news.result, peer)
    reposts.queue(rt, result, news.files if is_new else ())
    result.match(order)
    store.save(rt, result)
    threads.close_order(rt, result, skip=None)


def _receive_progress(rt: Runtime, envelope: Envelope) -> None:
    wire = WireProgress.model_validate(envelope.body)
    message = store.get(rt, wire.message)
    if message is None:
        return
    if wire.update_id and wire.update:  # It stays true after a retry or a hand-over.
        _keep_copy(rt, wire.update_id, wire.update, envelope.peer)
    elif message.attempt != wire.attempt:
        return
    elif wire.news == "activity":
        message.act(wire.activity, wire.text or None, wire.at, wire.resumes_at)
        message.extend(wire.lifetime)
    elif wire.news in list(OrderNews):
        if wire.news == OrderNews.CANCEL_REFUSED and message.awaits_verdict("cancel"):
            feedback.note_refused_cancel(rt, message)
        message.observe(OrderNews(wire.news), wire.text, wire.at)
    store.save(rt, message)


def _keep_copy(rt: Runtime, message_id: str, wire: WireMessage, peer: str) -> Message:
    """Store a message for someone else, which concerns a 명령 that left from here."""
    copy = store.get(rt, message_id)
    if copy is None:
        copy = _from_peer(rt, message_id, wire, peer)
        copy.accept(rt.now())
        store.add(rt, copy)
        if copy.recipient == OWNER.name:
            departures.show_copy(rt, copy)
    return copy


_MESSAGES = Handler(_receive_message, _acknowledged, _restored, _rejected, ordered=True)

HANDLERS: dict[str, Handler] = {
    KIND: _MESSAGES,
    # Version 0.1.0 sent an addressed message as this kind, and such messages may still be queued.
    "agent_message": _MESSAGES,
    "event": Handler(_receive_event, ordered=True),
    events.PROGRESS_KIND: Handler(_receive_progress, unhurried=True),
    cancellation.STOP_KIND: Handler(cancellation.receive_stop),
    succession.REQUEST_KIND: Handler(succession.receive_request),
    succession.MOVE_KIND: Handler(succession.receive_move, ordered=True),
    brake.KIND: Handler(brake.receive),
}
