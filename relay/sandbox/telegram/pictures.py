"""Pictures: making one, and what `sendPhoto` accepts."""

import struct
import zlib

from relay.sandbox.telegram.refusals import bad_request

MAX_BYTES = 10 * 2**20
MAX_SIDES = 10_000
MAX_RATIO = 20

_PNG = b"\x89PNG\r\n\x1a\n"
# The JPEG segments that give a frame's size. The three gaps are tables.
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def picture(width: int = 16, height: int = 9) -> bytes:
    """A black PNG."""
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes((width + 1) * height)),
        b"IEND",
    )
    return _PNG + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def sides(data: bytes) -> tuple[int, int] | None:
    """The width and height of a PNG, GIF or JPEG. None for anything else."""
    try:
        if data.startswith(_PNG):
            return struct.unpack_from(">II", data, 16)
        if data.startswith(b"GIF8"):
            return struct.unpack_from("<HH", data, 6)
        if data.startswith(b"\xff\xd8"):
            at = 2
            while data[at + 1] not in _FRAMES:
                at += 2 + struct.unpack_from(">H", data, at + 2)[0]
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
    except (struct.error, IndexError):
        pass
    return None


def recompressed(data: bytes) -> bytes:
    """What Telegram keeps of an uploaded photo: the same picture, in other bytes."""
    if len(data) > MAX_BYTES:
        raise bad_request(f"file of size {len(data)} bytes is too big for a photo")
    size = sides(data)
    if size is None:
        raise bad_request("IMAGE_PROCESS_FAILED")
    if sum(size) > MAX_SIDES or not 0 < max(size) <= MAX_RATIO * min(size):
        raise bad_request("PHOTO_INVALID_DIMENSIONS")
    return data + b"recompressed"
