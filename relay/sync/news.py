"""What a parcel says, as far as a lane needs it to decide whether another is worth sending."""

from dataclasses import dataclass, replace

from relay.sync.envelopes import Key


@dataclass(frozen=True)
class News:
    """`unhurried` are the envelopes that may wait to be sent with others.

    `yielding` are the envelopes and acknowledgements that must leave room for all the rest.
    """

    envelopes: frozenset[Key] = frozenset()
    acks: frozenset[Key] = frozenset()
    unhurried: frozenset[Key] = frozenset()
    yielding: frozenset[Key] = frozenset()

    @property
    def is_urgent(self) -> bool:
        return bool((self.acks | self.envelopes) - self.unhurried - self.yielding)

    def __sub__(self, told: "News") -> "News":
        return replace(self, envelopes=self.envelopes - told.envelopes, acks=self.acks - told.acks)

    def __and__(self, other: "News") -> "News":
        return self - (self - other)

    def __bool__(self) -> bool:
        return bool(self.envelopes or self.acks)


@dataclass(frozen=True)
class ParcelContent:
    news: News
    # Compared only: it changes with the sender's presence, or the key that seals the parcel.
    device: object
    # Compared only: it changes with the peer's latest parcel.
    heard: object = None


@dataclass(frozen=True)
class Anchor:
    """An earlier parcel, still to be had under `file_id`, that a later one may continue."""

    file_id: str
    sequence: int
    keys: list[Key]
    heard: object

    def fits(self, keys: list[Key], heard: object) -> bool:
        return heard == self.heard and keys[: len(self.keys)] == self.keys
