"""The mailbox as a file: a first line, then each sealed parcel after four bytes of length."""

from collections.abc import Iterable

FILE_NAME = "relay-mailbox.bin"
# In the caption that a daemon leaves as it stops.
STOPPED = "stopped"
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
