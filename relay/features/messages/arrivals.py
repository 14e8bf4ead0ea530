"""What the `message` and `event` envelopes of other devices do here."""

from relay.errors import RelayError
from relay.features.messages import cancellation, progress, results, sender, store
from relay.features.messages.attachments import MOST_FILES, safe_names
from relay.features.messages.events import WireEvent, announce
from relay.features.messages.handover import make_untaken
from relay.features.messages.model import COMMAND_LIFETIME, Message, WireMessage
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.ids import is_id, new_id
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope, Handler
from relay.sync.peers import first_run


def receive_from_owner(rt: Runtime, text: str) -> Message:
    """Deliver what the owner typed in the chat, as a 명령 for this device."""
    now, here = rt.now(), rt.settings.require_device()
    message = Message(
        new_id(),
        OWNER.name,
        here,
        MessageType.COMMAND,
        text,
        created_at=now,
        sent_at=now,
        posted_at=now,
        lifetime=COMMAND_LIFETIME,
        origin=OWNER.name,
    )
    message.arrive(now)
    with rt.db.transaction():
        store.add(rt, message)
        make_untaken(rt, message)
    return message


def _read(envelope: Envelope, origin: str | None) -> tuple[WireMessage, Message]:
    wire = WireMessage.model_validate(envelope.body)
    if not is_id(envelope.id) or len(wire.files) > MOST_FILES:
        raise RelayError("its id or its list of files is malformed.")
    for file, name in zip(wire.files, safe_names(f.name for f in wire.files), strict=True):
        file.name = name
    local = {"origin": origin, "attempt": envelope.attempt, "released": True}
    return wire, Message.from_wire(envelope.id, wire, **local)


def _receive_message(rt: Runtime, envelope: Envelope) -> None:
    wire, fresh = _read(envelope, envelope.peer)
    if fresh.recipient != rt.settings.here:
        raise RelayError(f"it is addressed to {fresh.recipient}.")
    message = store.get(rt, fresh.id)
    if message is None:
        store.add(rt, message := fresh)
    elif message.arrived >= fresh.attempt:
        return
    elif message.attempt < fresh.attempt:
        message.renew(fresh, rt.now())
        if message.status.detail == "taken":
            announce(rt, message, "taken")
    # One that was sent from here before the device had a name already has its files and its match.
    sent_elsewhere = message.origin is not None
    if message.type is MessageType.RESULT and sent_elsewhere:
        results.match(rt, message)
        results.close(rt, message, skip=[envelope.peer] if wire.closed else [])
    if sent_elsewhere:
        message.attach(fresh.files)
    message.arrive(rt.now(), backlog=message.sent_at < first_run(rt))
    make_untaken(rt, message, ready=not (message.files and sent_elsewhere))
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
    _, message = _read(envelope, None)
    known = store.get(rt, message.id)
    if known is None or known.attempt < message.attempt or not known.released:
        message.accept(rt.now(), "found in this device's mailbox")
        (store.add if known is None else store.save)(rt, message)
        results.close(rt, message, skip=[message.recipient])


def _receive_event(rt: Runtime, envelope: Envelope) -> None:
    news = WireEvent.model_validate(envelope.body)
    message = store.get(rt, news.message)
    if message is None:
        return
    if news.event == "answered":
        _answered(rt, news, envelope.peer)
    elif news.attempt != message.attempt:
        return
    elif news.event == "retry":
        if message.origin is None:
            sender.begin_attempt(rt, message, queue=True)
    else:
        if news.event == "taken":
            message.take(news.at)
        elif news.event == "cancelled":
            cancellation.mark_cancelled(rt, message)
        elif message.is_here(rt.settings.here):
            cancellation.grant(rt, message)
        store.save(rt, message)


def _answered(rt: Runtime, news: WireEvent, peer: str) -> None:
    if news.result_id is None or news.result is None:
        raise RelayError("it says that a 명령 was answered, but has no 결과.")
    result = store.get(rt, news.result_id)
    if result is None:
        result = Message.from_wire(news.result_id, news.result, origin=peer, released=True)
        result.accept(news.at)
        store.add(rt, result)
    result.match(news.message)
    store.save(rt, result)
    results.close(rt, result, skip=None)


HANDLERS = {
    "message": Handler(_receive_message, _acknowledged, _restored, _rejected, ordered=True),
    "event": Handler(_receive_event, ordered=True),
    progress.KIND: Handler(progress.receive, unhurried=True),
}
