"""Looking into mailboxes without a daemon, and without storing what is found."""

from dataclasses import dataclass
from typing import Any

from relay.errors import RelayError
from relay.features.setup.queries import query
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.settings.routing import owner_route
from relay.sync import drift
from relay.sync.mailbox.format import STOPPED, is_mailbox, split_parcels
from relay.sync.parcel import Presence
from relay.sync.peers import STALE_SECONDS
from relay.sync.sealing import BadParcel, Direction, direction_of, pair_key, unseal
from relay.system.findings import Finding, fail, ok, skip, warn


@dataclass(frozen=True)
class Pinned:
    """The newest pin in the owner's chat with a bot. It is empty if there is none."""

    message: dict[str, Any]
    is_mailbox: bool

    @property
    def id(self) -> int | None:
        return self.message.get("message_id")

    @property
    def document(self) -> dict[str, Any]:
        return dict(self.message.get("document") or {})

    @property
    def says_stopped(self) -> bool:
        return f" · {STOPPED} " in str(self.message.get("caption"))


def look(rt: Runtime, device: str) -> Pinned:
    way = owner_route(rt.settings, device)
    pinned = query(rt, way, "getChat").get("pinned_message")
    return Pinned(pinned if isinstance(pinned, dict) else {}, is_mailbox(pinned, way.bot.id))


def read(rt: Runtime, device: str, pinned: Pinned) -> bytes:
    return rt.poster.download(owner_route(rt.settings, device).bot, pinned.document["file_id"])


def presence_in(rt: Runtime, peer: str, pinned: Pinned) -> Presence:
    """Return what a peer's mailbox tells this device about it."""
    direction = Direction(peer, rt.settings.require_device())
    failure = None
    for sealed in split_parcels(read(rt, peer, pinned)):
        try:
            if direction_of(sealed).renamed(rt.settings.table) == direction:
                return unseal(sealed, pair_key(direction, rt.settings)).presence
        except BadParcel as error:
            failure = error
    raise RelayError(drift.unreadable(*direction, failure))


def is_awake(rt: Runtime, pinned: Pinned, presence: Presence) -> bool:
    return not pinned.says_stopped and rt.now() - presence.at < STALE_SECONDS


def check_mailbox(rt: Runtime, device: str) -> list[Finding]:
    name = f"mailbox {device}"
    try:
        pinned = look(rt, device)
        if not pinned.is_mailbox and device == rt.settings.here and rt.daemon_is_running():
            return [skip(name, "the daemon has not pinned it yet, which takes a moment at first")]
        if not pinned.is_mailbox:
            hidden = " A newer pin hides it, if there is one." if pinned.message else ""
            fix = f"Its daemon pins one: run `relay service install` on {device}."
            return [warn(name, f"{device} has no mailbox pinned.{hidden}", fix)]
        if device == rt.settings.here:
            return [ok(name, "pinned")]
        presence = presence_in(rt, device, pinned)
    except RelayError as error:
        return [fail(name, error)]
    version = presence.version + (f" ({presence.commit})" if presence.commit else "")
    asleep = "" if is_awake(rt, pinned, presence) else "; it is stopped or asleep"
    differences = drift.differences(device, presence, rt.settings)
    same = "" if differences else ", the same devices and tokens"
    return [
        ok(name, f"written {span(rt.now() - presence.at)} ago by relay {version}{same}{asleep}"),
        *(
            # Versions that differ still exchange messages.
            (warn if d.kind in ("version", "commit") else fail)(
                f"drift {device}", f"{d.text}.", d.fix
            )
            for d in differences
        ),
    ]
