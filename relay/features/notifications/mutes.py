"""Mutes, which hold pushes and never the log. The owner has one phone, so every device is told."""

from relay.features.notifications import store
from relay.features.notifications.model import Mute
from relay.protocol.ids import new_id
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler

KIND = "mute"


def set_mute(rt: Runtime, name: str, seconds: float) -> Mute:
    """Mute a topic, a source or a title from now on. No seconds end the mute."""
    now = rt.now()
    mute = Mute(name=name, until=now + seconds if seconds else 0, set_at=now)
    with rt.db.transaction():
        store.save_mute(rt.db, mute, is_newest=True)
        for device in rt.settings.table:
            if device.name != rt.settings.here:
                envelope = Envelope(device.name, KIND, new_id(), mute.model_dump(), news_key=name)
                outbox.enqueue(rt.db, envelope)
    return mute


def status(rt: Runtime) -> dict[str, str]:
    now = rt.now()
    shown = [
        f"{mute.name} for {span(mute.until - now)} ({mute.held:,} held)"
        for mute in store.mutes(rt.db, now)
    ]
    return {"muted": ", ".join(shown)} if shown else {}


def _receive(rt: Runtime, envelope: Envelope) -> None:
    store.save_mute(rt.db, Mute.model_validate(envelope.body), is_newest=False)


HANDLERS = {KIND: Handler(_receive)}
