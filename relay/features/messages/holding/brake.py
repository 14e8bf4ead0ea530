"""Two ways to keep agents from running away: a limit on hops, and the owner's pause.

A message that is sent while another is being handled continues that one's chain, a hop further.
The count travels with the message, so it catches a loop however slow it is and wherever it leads.
"""

from relay.features.messages import store
from relay.features.messages.lines.layout import gist
from relay.features.messages.model import Message, OrderNews
from relay.features.messages.orders import events
from relay.features.messages.receiving import untaken
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope
from relay.sync.parcel import Timestamp

KIND = "pause"


class WirePause(LazyModel):
    """The body of a `pause` envelope. Of two, the later `at` counts."""

    paused: bool
    at: Timestamp


def is_paused(rt: Runtime) -> bool:
    return bool(untaken.pause(rt)["paused"])


def holds(rt: Runtime, message: Message) -> bool:
    """Decide whether an arriving message must wait for the owner, and if so ask them."""
    if message.hops <= rt.settings.max_hops:
        return False
    why = f"it is hop {message.hops} of a chain, past max_hops. `relay resume` releases it."
    events.report(rt, message, OrderNews.TROUBLE, f"the brake holds it: {why}")
    rt.alert(
        rt.tr(
            "Agents have passed on {count} messages in a row. Let them go on?", count=message.hops
        ),
        rt.tr(
            "The next one is held, from {sender} to {agent}: {text}\n"
            "\n"
            "/resume lets it through. /cancel_{id} ends the loop.",
            sender=message.source,
            agent=message.target,
            text=gist(rt, message.text),
            id=message.id,
        ),
        source="relay:messages",
        once=f"brake:{message.chain}",
    )
    return True


def switch(rt: Runtime, *, paused: bool) -> int:
    """Pause or resume every device, and return how many held messages that released here."""
    with rt.db.transaction():
        # This must be the newest pause or resume, even if another device's clock is ahead.
        at = max(rt.now(), untaken.pause(rt)["at"] + 0.001)
        return _adopt(rt, WirePause(paused=paused, at=at), heard_from=None)


def receive(rt: Runtime, envelope: Envelope) -> None:
    word = WirePause.model_validate(envelope.body)
    if word.at > untaken.pause(rt)["at"]:
        _adopt(rt, word, heard_from=envelope.peer)
    elif word.at < untaken.pause(rt)["at"]:
        tell(rt, envelope.peer)


def tell(rt: Runtime, peer: str) -> None:
    """Send a peer the latest pause or resume. It answers if it knows a newer one."""
    outbox.enqueue_first(rt.db, Envelope(peer, KIND, new_id(), untaken.pause(rt)))


def _adopt(rt: Runtime, word: WirePause, heard_from: str | None) -> int:
    untaken.set_pause(rt, paused=word.paused, at=word.at)
    # Every device passes it on, ahead of its messages, so a sleeper hears it from whichever peer
    # it reads first.
    for device in rt.settings.table:
        if device.name not in (rt.settings.here, heard_from):
            envelope = Envelope(device.name, KIND, new_id(), word.model_dump(), news_key=KIND)
            outbox.enqueue_first(rt.db, envelope)
    released = [] if word.paused else untaken.release_held(rt)
    for message_id in released:
        with store.editing(rt, message_id) as message:
            message.leave_chain()
            events.report(rt, message, OrderNews.TROUBLE, "")
    return len(released)
