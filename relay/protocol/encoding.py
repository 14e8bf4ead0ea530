"""Turning bytes into text: strictly for a message, and generously for a file that was saved."""

import math

from relay.errors import RelayError

_SAVED = ("utf_8", "utf_16", "utf_32", "cp949")


def decode_strictly(data: bytes, what: str) -> str:
    """Decode UTF-8. Anything else is refused, since a guess could garble an order."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        likely = "UTF-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "CP949"
        raise RelayError(
            f"{what} is not UTF-8 (byte {error.start + 1}). Convert it first; "
            f"if it comes from Korean Windows: iconv -f {likely} -t UTF-8"
        ) from None


def decode_saved(data: bytes, what: str, *others: str) -> str:
    """Decode a file as editors and spreadsheets save it: UTF-8, UTF-16, CP949, or `others`."""
    from charset_normalizer import from_bytes

    # With a sample of one byte, an encoding wins by being valid and not by how its text looks.
    # Judged by looks, a short UTF-8 file such as `25°C` is taken for Korean.
    found = from_bytes(
        data,
        cp_isolation=[*_SAVED, *others],
        threshold=math.inf,
        preemptive_behaviour=False,
        steps=1,
        chunk_size=1,
    ).best()
    # UTF-16 with no mark is often valid UTF-8 too, with a NUL beside each letter.
    if found is None or str(found).count("\0") > len(data) // 4:
        raise RelayError(
            f"{what} is not text in UTF-8, CP949, or UTF-16 with a byte order mark. "
            "Save it again as UTF-8."
        )
    return str(found).lstrip("\ufeff")
