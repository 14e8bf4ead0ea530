"""Mutes, which hold back pushes but never logging. Every device is told of each."""

from relay.features.notifications import store
from relay.features.notifications.model import Mute
from relay.protocol.ids import new_id
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.sync import outbox, peers
from relay.sync.envelopes import Envelope, Handler
from relay.system import runner
from relay.tasks import Task

KIND = "mute"


def set_mute(rt: Runtime, name: str, seconds: float) -> Mute:
    """Mute a topic, a source or a title from now on. Zero seconds end the mute."""
    now = rt.now()
    mute = Mute(name=name, until=now + seconds if seconds else 0, set_at=now)
    with rt.db.transaction():
        store.save_mute(rt.db, mute, is_newest=True)
        for device in rt.settings.table:
            if device.name != rt.settings.here:
                _tell(rt, device.name, mute)
    return mute


def status(rt: Runtime) -> dict[str, str]:
    now = rt.now()
    shown = [
        f"{mute.name} for {span(mute.until - now)} ({mute.held:,} held)"
        for mute in store.mutes(rt.db, now)
    ]
    return {"muted": ", ".join(shown)} if shown else {}


async def _follow_peers(rt: Runtime) -> None:
    told: dict[str, str] = {}
    with rt.db.signal("peers") as changed:
        while True:
            await runner.run(_tell_started_peers, rt, told)
            await changed.wait()


def _tell_started_peers(rt: Runtime, told: dict[str, str]) -> None:
    """A daemon that has just started may be new, or wiped. `told` holds each peer's last boot."""
    for device in rt.settings.table:
        seen = peers.load(rt.db, device.name).presence
        if seen and told.get(device.name) != seen.boot:
            # One transaction, or a mute could replace the unmute that has just followed it.
            with rt.db.transaction():
                for mute in store.mutes(rt.db, rt.now()):
                    _tell(rt, device.name, mute)
            told[device.name] = seen.boot


def _tell(rt: Runtime, peer: str, mute: Mute) -> None:
    outbox.enqueue(rt.db, Envelope(peer, KIND, new_id(), mute.model_dump(), news_key=mute.name))


def _receive(rt: Runtime, envelope: Envelope) -> None:
    store.save_mute(rt.db, Mute.model_validate(envelope.body), is_newest=False)


HANDLERS: dict[str, Handler] = {KIND: Handler(_receive)}
TASKS: tuple[Task, ...] = (Task("mutes", _follow_peers),)
