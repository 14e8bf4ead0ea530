"""Storing a peer's envelopes: each once, and none in the way of those behind it."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from relay.errors import RelayError, StoreError
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.times import DAY, HOUR
from relay.runtime import Runtime
from relay.sync import store
from relay.sync.envelopes import Envelope, Handler, Key
from relay.sync.parcel import Label, WireEnvelope
from relay.system.logs import log


def alert(rt: Runtime, title: str, body: str, once: str) -> None:
    """Inside a transaction the push is left to the daemon's task, so no lane waits for it."""
    with rt.db.transaction():
        rt.alert(rt.tr(title), rt.tr(body), source="relay:sync", once=once)


class Rejection(BaseModel):
    """The body of a `rejected` envelope."""

    id: str
    kind: str
    reason: str


class Intake:
    """Passes envelopes to the handlers of their kinds. Call it inside a transaction."""

    def __init__(self, rt: Runtime, handlers: Mapping[str, Handler]) -> None:
        self._rt = rt
        self._handlers = {**handlers, "rejected": Handler(self._rejected)}

    def take(self, peer: str, raw: Any) -> Key | None:
        """Store one envelope as it came, and return the key to acknowledge it by."""
        try:
            key = Label.model_validate(raw).key
        except ValidationError:
            log.warning("envelope.nameless", peer=peer)
            return None
        is_new = store.note_received(self._rt.db, peer, key, self._rt.now())
        if is_new and (reason := self._handle(peer, raw)):
            store.set_aside(self._rt.db, peer, key, raw)
            kind = ascii(raw.get("kind"))[:40].strip("'")
            log.warning("envelope.set_aside", peer=peer, envelope_id=key.id, kind=kind)
            if kind != "rejected":
                body = Rejection(id=key.id, kind=kind, reason=reason).model_dump()
                expiry = self._rt.now() + 30 * DAY
                # It must arrive with the acknowledgement, which alone would mean "delivered".
                rejection = Envelope(peer, "rejected", new_id(), body, expires=expiry)
                store.enqueue_first(self._rt.db, rejection)
        return key

    def reconsider(self) -> None:
        """Try the envelopes that were set aside again, since an upgrade may understand them."""
        for row in store.all_set_aside(self._rt.db):
            if self._handle(row["peer"], json.loads(row["set_aside"])) is None:
                store.set_aside(self._rt.db, row["peer"], Key(row["id"], row["attempt"]), None)

    def acknowledged(self, envelope: Envelope) -> None:
        handler = self._handlers.get(envelope.kind)
        if handler and handler.acknowledged:
            self._guarded(handler.acknowledged, envelope)

    def restored(self, envelope: Envelope) -> None:
        handler = self._handlers.get(envelope.kind)
        if handler and handler.restored:
            self._guarded(handler.restored, envelope)

    def _handle(self, peer: str, raw: Any) -> str | None:
        """Return why the envelope cannot be understood, or None once it is handled."""
        try:
            envelope = WireEnvelope.model_validate(raw).opened(peer)
        except ValidationError:
            return "it is malformed."
        handler = self._handlers.get(envelope.kind)
        if handler is None:
            return "this version does not know its kind."
        return self._guarded(handler.receive, envelope)

    def _guarded(self, step: Callable[[Runtime, Envelope], None], envelope: Envelope) -> str | None:
        try:
            with self._rt.db.transaction():
                step(self._rt, envelope)
        except (StoreError, OSError):
            raise
        except RelayError as error:
            return str(error)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            return f"its field {field!a} is missing, or holds what this version does not know."
        except Exception as error:
            log.exception("envelope.crashed", kind=envelope.kind, envelope_id=envelope.id)
            return f"handling it failed ({type(error).__name__})."
        return None

    def _rejected(self, rt: Runtime, envelope: Envelope) -> None:
        rejection, peer = Rejection.model_validate(envelope.body), envelope.peer
        handler = self._handlers.get(rejection.kind)
        if handler and handler.rejected:
            body = {"reason": rejection.reason}
            handler.rejected(rt, Envelope(peer, rejection.kind, rejection.id, body))
        alert(
            rt,
            phrase(
                "{device} could not read an envelope of kind {kind}",
                device=peer,
                kind=rejection.kind,
            ),
            phrase(
                "{id}: {why}\n"
                "{device} has kept it, and any like it, and will read it again when its "
                "daemon restarts. Upgrade relay there.",
                id=rejection.id,
                why=rejection.reason,
                device=peer,
            ),
            f"rejected:{peer}:{rejection.kind}:{rt.now() // HOUR}",
        )
