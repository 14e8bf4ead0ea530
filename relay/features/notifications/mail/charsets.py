"""Text as mail labels it. A character set's label means what it means to a browser."""

from email.errors import HeaderParseError
from email.header import decode_header

import webencodings

from relay.errors import RelayError
from relay.protocol.encoding import decode_saved


def decode(data: bytes, label: str | None = None) -> str:
    """Decode by a charset's label. With none, or only `us-ascii`, detect the encoding."""
    if label == "iso-2022-kr":  # `webencodings` lacks it, but old Korean mail uses it.
        return data.decode(label, errors="replace")
    if label and label != "us-ascii" and (encoding := webencodings.lookup(label)):
        return str(webencodings.decode(data, encoding)[0])
    try:
        return decode_saved(data, "the mail")
    except RelayError:  # Its sender cannot be asked to save it again.
        return data.decode(errors="replace")


def decode_words(header: str) -> str:
    """Decode the RFC 2047 words in a header, such as `=?UTF-8?B?7Lm065Oc?=`."""
    if "=?" not in header:
        return header
    try:
        # As Latin-1, the text between the words comes back as the bytes that it was.
        pieces = decode_header(header.encode(errors="replace").decode("latin-1"))
    except HeaderParseError:
        return header
    return "".join(
        header if isinstance(piece, str) else decode(piece, (label or "utf-8").partition("*")[0])
        for piece, label in pieces
    )
