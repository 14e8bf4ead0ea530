"""Putting an envelope into an agent's incoming/, here or on the device where the agent lives."""

import re
from typing import Any

from relay.errors import RelayError
from relay.features.inbox.envelopes import Envelope, Invalid, parse_json, plain_name
from relay.features.inbox.folders import Inbox, device_of
from relay.features.inbox.registry import Registry
from relay.protocol.ids import new_id
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.sync import envelopes as sync
from relay.sync import outbox

KIND = "inbox"


def wrap(
    rt: Runtime,
    registry: Registry,
    sender: str,
    to: str,
    topic: str,
    payload: Any,
    *,
    version: int | None = None,
    message_id: str | None = None,
) -> Envelope:
    """Return a new envelope that keeps every rule, or raise the first that it breaks."""
    if not isinstance(payload, dict):
        raise Invalid("the payload must be a JSON object.")
    found = registry.find(plain_name(topic, "a topic"))
    document = {
        "message_id": message_id or new_id(),
        "from": plain_name(sender),
        "to": plain_name(to),
        "topic": found.name,
        "schema_version": found.version_for(payload) if version is None else version,
        "created_at": moment(rt.now()).isoformat(),
        "payload": payload,
    }
    envelope = _reread(document)
    found.check(envelope)
    return envelope


def deliver(rt: Runtime, envelope: Envelope, carrier_id: str | None = None) -> str | None:
    """Deliver an envelope, and return the other device that it is queued for, if any.

    However often one `carrier_id` is queued, the other device stores it once.
    """
    device = device_of(envelope.to, rt.settings)
    if device is None:
        _store(rt, envelope)
    else:
        body = {"envelope": envelope.document}
        outbox.enqueue(rt.db, sync.Envelope(device, KIND, carrier_id or new_id(), body))
    return device


def _reread(document: Any) -> Envelope:
    """Hold a document to the limits that its file will be held to."""
    return Envelope.of(parse_json(Envelope.of(document).encode(), "the envelope"))


def _store(rt: Runtime, envelope: Envelope) -> None:
    stem = re.sub(r"[^\w-]", "_", envelope.id)
    Inbox(rt.settings, envelope.to).put(stem, envelope.encode())


def _receive(rt: Runtime, carried: sync.Envelope) -> None:
    envelope = _reread(carried.body.get("envelope"))
    if device := device_of(envelope.to, rt.settings):
        # Passing it on could send it round in a circle.
        raise RelayError(
            f"{rt.settings.here}'s settings say that {envelope.to} lives on {device}. "
            "Make [agents] the same on every device."
        )
    _store(rt, envelope)


HANDLERS = {KIND: sync.Handler(_receive)}
