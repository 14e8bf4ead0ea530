"""What other devices say: a ping, or what they have told the owner of a third device."""

from relay.features.checks import outages, pings, store
from relay.features.checks.model import Ping
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope, Handler


def _receive_ping(rt: Runtime, envelope: Envelope) -> None:
    pings.take(rt, Ping.model_validate(envelope.body))


def _receive_outage(rt: Runtime, envelope: Envelope) -> None:
    store.save_outage(rt.db, outages.Outage.model_validate(envelope.body))


HANDLERS: dict[str, Handler] = {
    pings.KIND: Handler(_receive_ping),
    outages.KIND: Handler(_receive_outage),
}
