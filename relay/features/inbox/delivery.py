"""Putting a letter into an agent's incoming/, here or on the device where the agent lives."""

import re
from typing import Any

from relay.errors import RelayError
from relay.features.inbox.catalogue import Catalogue
from relay.features.inbox.folders import Inbox, device_of
from relay.features.inbox.letters import Invalid, Letter, parse_json, plain_name
from relay.protocol.ids import new_id
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler

KIND = "inbox"


def wrap(
    rt: Runtime,
    catalogue: Catalogue,
    sender: str,
    to: str,
    topic: str,
    payload: Any,
    *,
    version: int | None = None,
    message_id: str | None = None,
) -> Letter:
    """Return a new letter that keeps every rule, or raise the first that it breaks."""
    if not isinstance(payload, dict):
        raise Invalid("the payload must be a JSON object.")
    found = catalogue.find(plain_name(topic, "a topic"))
    document = {
        "message_id": message_id or new_id(),
        "from": plain_name(sender),
        "to": plain_name(to),
        "topic": found.name,
        "schema_version": found.version_for(payload) if version is None else version,
        "created_at": moment(rt.now()).isoformat(),
        "payload": payload,
    }
    letter = _reread(document)
    found.check(letter)
    return letter


def deliver(rt: Runtime, letter: Letter, carrier_id: str | None = None) -> str | None:
    """Deliver a letter, and return the other device that it is queued for, if any.

    However often one `carrier_id` is queued, the other device stores it once.
    """
    device = device_of(letter.to, rt.settings)
    if device is None:
        _store(rt, letter)
    else:
        body = {"envelope": letter.document}
        outbox.enqueue(rt.db, Envelope(device, KIND, carrier_id or new_id(), body))
    return device


def _reread(document: Any) -> Letter:
    """Check a document as its file will be checked, by writing it out and parsing it again."""
    return Letter.of(parse_json(Letter.of(document).encode(), "the envelope"))


def _store(rt: Runtime, letter: Letter) -> None:
    stem = re.sub(r"[^\w-]", "_", letter.id)
    Inbox(rt.settings, letter.to).put(stem, letter.encode())


def _receive(rt: Runtime, carried: Envelope) -> None:
    letter = _reread(carried.body.get("envelope"))
    if device := device_of(letter.to, rt.settings):
        # Passing it on could send it round in a circle.
        raise RelayError(
            f"{rt.settings.here}'s settings say that {letter.to} lives on {device}. "
            "Make [agents] the same on every device."
        )
    _store(rt, letter)


HANDLERS: dict[str, Handler] = {KIND: Handler(_receive)}
