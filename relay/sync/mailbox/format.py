"""The mailbox as a file: a first line, then each sealed parcel after four bytes of length."""

from collections.abc import Iterable, Mapping

from relay import __version__
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.sync.news import ParcelContent

FILE_NAME = "relay-mailbox.bin"
# In the caption that a daemon leaves as it stops.
STOPPED = "stopped"
# With more peers than this, each reads less often, and the caption tells it when it need not.
FEW_PEERS = 2
_MOST_MARKS = 50  # A caption holds 1,024 characters.
_FIRST_LINE = b"relay mailbox\n"


def is_mailbox(message: object, bot_id: int) -> bool:
    """Whether a message, as the Bot API gives it, is a mailbox that this very bot wrote."""
    match message:
        case {"forward_origin": _}:
            return False
        case {"from": {"id": author}, "document": {"file_name": name, "file_id": _}, **rest}:
            # A file that someone sent through relay could have this name too, but not this caption.
            is_line = str(rest.get("caption")).startswith("[")
            return author == bot_id and name == FILE_NAME and not is_line
    return False


def caption(rt: Runtime, told: Mapping[str, ParcelContent], now: float, *, stopping: bool) -> str:
    """Return the status card that the owner sees under the file."""
    settings = rt.settings
    device = settings.table.party(settings.require_device())
    when = settings.local_time(now)
    counts = {peer: len(c.news.envelopes - c.news.yielding) for peer, c in told.items()}
    waiting = [f"{count} for {peer}" for peer, count in counts.items() if count]
    state = f"{STOPPED if stopping else 'up'} {when:%m-%d %H:%M}"
    marks = " ".join(_mark(device.name, peer, content) for peer, content in told.items())
    plea = rt.tr(
        "relay {version} carries messages in this file. Please keep it pinned.", version=__version__
    )
    return (
        f"📬 {device.emoji} {device.name} · {state} · {', '.join(waiting) or 'nothing waiting'}"
        f"\n{plea}" + (f"\n{marks}" if FEW_PEERS < len(told) <= _MOST_MARKS else "")
    )


def find_mark(caption: str, writer: str, reader: str) -> str | None:
    """Return the word of a caption that changes whenever there is news for this reader."""
    found = [word for word in caption.split() if word.startswith(_label(writer, reader))]
    return " ".join(found) or None


def _mark(writer: str, reader: str, content: ParcelContent) -> str:
    news = sorted(content.news.envelopes), sorted(content.news.acks)
    return _label(writer, reader) + fingerprint(news, content.device)[:5]


def _label(writer: str, reader: str) -> str:
    return f"{fingerprint(writer, reader)[:3]}:"


def join_parcels(parcels: Iterable[bytes]) -> bytes:
    return _FIRST_LINE + b"".join(len(parcel).to_bytes(4) + parcel for parcel in parcels)


def split_parcels(document: bytes) -> list[bytes]:
    """Return the parcels, of which the last may be cut short. Any other file has none."""
    parcels: list[bytes] = []
    start = len(_FIRST_LINE)
    while document.startswith(_FIRST_LINE) and start + 4 < len(document) and len(parcels) < 256:
        end = start + 4 + int.from_bytes(document[start : start + 4])
        parcels.append(document[start + 4 : end])
        start = end
    return parcels
