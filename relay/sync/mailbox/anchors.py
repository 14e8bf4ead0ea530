"""Uploading a large parcel once, however often the mailbox is written while its peer is away.

A file's id outlives the edit that replaces it. So a later version of the mailbox only names the
version that held the envelopes, its anchor, and adds those that have come since.
"""

from collections.abc import Mapping
from contextlib import suppress

from relay.sync.exchange import Exchange, Packed
from relay.sync.mailbox.pin import Pin
from relay.sync.news import Anchor, ParcelContent
from relay.sync.parcel import Parcel
from relay.sync.sealing import BadParcel
from relay.system import runner
from relay.telegram.failures import Uncertain

LARGE_BYTES = 8 << 10


class Anchors:
    """The writer's side."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._anchors: dict[str, Anchor] = {}
        self._in_use: set[str] = set()

    def pack(self) -> dict[str, Packed]:
        return {peer: self._pack(peer) for peer in self._exchange.peers}

    def wrote(self, file_id: str, parcels: Mapping[str, Packed]) -> None:
        self._in_use = {peer for peer, packed in parcels.items() if packed.is_continued}
        self._anchors = {peer: self._anchors[peer] for peer in self._in_use} | {
            peer: Anchor(file_id, packed.sequence, packed.keys, packed.content.heard)
            for peer, packed in parcels.items()
            if len(packed.sealed) > LARGE_BYTES and packed.content.heard
        }

    def are_doubtful(self, wanted: Mapping[str, ParcelContent]) -> bool:
        """Whether a peer is back and has not acknowledged: perhaps it cannot fetch its anchor."""
        return any(
            self._anchors[peer].heard != content.heard
            for peer, content in wanted.items()
            if peer in self._in_use
        )

    def _pack(self, peer: str) -> Packed:
        packed = self._exchange.pack(peer, self._anchors.get(peer))
        has_outgrown_it = packed.is_continued and len(packed.sealed) > LARGE_BYTES
        return self._exchange.pack(peer) if has_outgrown_it else packed


async def complete(exchange: Exchange, pin: Pin, parcel: Parcel, *, own: bool = False) -> Parcel:
    """Return a parcel with all its envelopes, fetching its anchor if it has one."""
    if (continued := parcel.continued) is None:
        return parcel
    for sealed in await pin.read(continued.file_id):
        with suppress(BadParcel):
            _, first = await runner.run(exchange.open, sealed, own=own)
            wrote = first.presence
            if (wrote.boot, wrote.sequence) == (parcel.presence.boot, continued.sequence):
                envelopes = [*first.envelopes, *continued.envelopes]
                return parcel.model_copy(update={"envelopes": envelopes, "continued": None})
    raise Uncertain("the file that a mailbox names does not hold its envelopes.")
