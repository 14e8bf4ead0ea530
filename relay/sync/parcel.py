"""What one device has for another right now. Unknown fields are ignored, at every level."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from relay.protocol.lazy import LazyModel
from relay.sync.envelopes import Envelope, Key

Word = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[ -~]+$")]
Count = Annotated[int, Field(ge=0, lt=1 << 62)]
Timestamp = Annotated[float, Field(ge=0, le=1e11)]


class _Wire(LazyModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Presence(_Wire):
    """A daemon, as of one parcel. `devices` and `tokens` are fingerprints of its settings."""

    boot: Word
    sequence: Count
    at: Timestamp
    first_run: Timestamp = 0
    version: Word
    commit: Word | None = None
    listens: bool = False
    # This is the last parcel of a daemon that was stopped.
    stopped: bool = False
    # It has the bot of RELAY_CHAT_TOKEN, which questions prefer.
    chat_bot: bool = False
    # The language of its chat, if it is set there or the owner has been heard there.
    language: Word | None = None
    devices: Word | None = None
    tokens: dict[Word, Word] = {}
    # How many peers it is in conversation with. They share the reading of its mailbox.
    readers: Count = 0


class Label(_Wire):
    """The part of an envelope that must be understood to acknowledge it."""

    id: Word
    attempt: Count = 1

    @property
    def key(self) -> Key:
        return Key(self.id, self.attempt)


class WireEnvelope(Label):
    kind: Word
    body: dict[str, Any]
    expires: Timestamp | None = None

    def opened(self, peer: str) -> Envelope:
        return Envelope(peer, self.kind, self.id, self.body, self.attempt, self.expires)


class Continuation(_Wire):
    """A parcel's envelopes: those of an earlier parcel of this boot, in that file, and these."""

    file_id: Annotated[str, Field(max_length=512, pattern=r"^[ -~]+$")]
    sequence: Count
    envelopes: list[Any] = []


class Parcel(_Wire):
    """Envelopes stay raw here, so that one that is malformed spoils no other."""

    presence: Presence
    envelopes: list[Any] = []
    continued: Continuation | None = None
    acks: list[tuple[Word, Count]] = []
    # Each is an id and a lane. See `probe`.
    pings: list[tuple[Word, Word]] = []
    echoes: list[tuple[Word, Word]] = []


def to_wire(envelope: Envelope) -> dict[str, Any]:
    wire = {"id": envelope.id, "attempt": envelope.attempt, "kind": envelope.kind}
    expiry = {} if envelope.expires is None else {"expires": envelope.expires}
    return wire | expiry | {"body": envelope.body}
