"""Turning bytes into text: strictly for a message, and generously for a file that was saved."""

import codecs

from relay.errors import RelayError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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


def decode_saved(data: bytes, what: str) -> str:
    """Decode a file as editors and spreadsheets save it: UTF-8, UTF-16 or CP949, BOM or not."""
    for encoding in _candidates(data):
        try:
            return data.decode(encoding).lstrip("\ufeff")
        except UnicodeDecodeError:
            continue
    raise RelayError(f"{what} is not text in UTF-8, UTF-16 or CP949. Save it again as UTF-8.")


def _candidates(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if max(even, odd) > len(data[:400]) // 8:
        return ("utf-16-le",) if odd > even else ("utf-16-be",)
    return ("utf-8", "cp949")
