"""Reading a raw mail, as a mail program saves it or pipes it."""

import codecs
import email
import re
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from html.parser import HTMLParser

from relay.errors import RelayError
from relay.features.notifications.mail.model import PREVIEW_CHARACTERS
from relay.protocol.encoding import decode_saved

LARGEST_MAIL = 50 << 20
# Mail programs name the narrow character set, and then use the wide one.
_WIDER = {"euc_kr": "cp949", "gb2312": "gb18030", "gbk": "gb18030", "iso8859-1": "cp1252"}
_OUTLOOK = b"\xd0\xcf\x11\xe0"
_ENCODED_WORDS = re.compile(r"(?:=\?[\w*-]+\?[bq]\?[^?]*\?=(?:\s+(?==\?))?)+", re.IGNORECASE)
_LONGEST_HEADER = 8000
_LONGEST_TEXT = 1 << 20


def read_mail(data: bytes) -> dict[str, str]:
    """Return the fields of a `Mail`, or say why these bytes are not one."""
    if data.startswith(_OUTLOOK):
        raise RelayError("this is an Outlook .msg file. Save the mail as .eml, and pass that.")
    resaved = b"\0" in data[:100]
    if resaved:  # As UTF-16, by PowerShell's `>` or by Notepad.
        data = decode_saved(data, "the mail").encode()
    data = re.sub(rb"\r+\n?", b"\n", data.replace(codecs.BOM_UTF8, b"", 2)).lstrip()
    try:
        message = email.message_from_bytes(data)
        part = _text_part(message)
    except RecursionError:
        raise RelayError("the mail's parts are nested too deeply to be read.") from None
    charset = part.get_content_charset() if part else None
    sender = _header(message, "from", charset)
    if not sender:
        raise RelayError(
            "standard input is not a mail: it has no From header. Pass a whole .eml file.",
            field="from",
        )
    return {
        "from": sender,
        "uid": "raw",
        "subject": _header(message, "subject", charset),
        "preview": _preview(part) if part else "",
        "message_id": _header(message, "message-id", charset),
        "date": _header(message, "date", charset),
    }


def _header(message: Message, name: str, charset: str | None) -> str:
    value = next((value for key, value in message.raw_items() if key.lower() == name), "")
    text = _decode(str(value)[:_LONGEST_HEADER].encode("ascii", "surrogateescape"), charset)
    return " ".join(_ENCODED_WORDS.sub(_decode_words, text).split())


def _decode_words(words: re.Match[str]) -> str:
    try:
        pieces = decode_header(words[0])
    except HeaderParseError:
        return words[0]
    return "".join(
        piece if isinstance(piece, str) else _decode(piece, charset) for piece, charset in pieces
    )


def _text_part(message: Message) -> Message | None:
    inline = [part for part in message.walk() if part.get_content_disposition() != "attachment"]
    for kind in ("text/plain", "text/html"):
        for part in inline:
            if part.get_content_type() == kind and _payload(part).strip():
                return part
    return None


def _payload(part: Message) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""


def _preview(part: Message) -> str:
    text = _decode(_payload(part), part.get_content_charset())[:_LONGEST_TEXT]
    if part.get_content_subtype() == "html":
        page = _VisibleText()
        with suppress(AssertionError):  # How the parser gives up. What it has read will do.
            page.feed(text)
            page.close()
        text = "".join(page.pieces)
    lines = "\n".join(" ".join(line.split()) for line in text.splitlines())
    return re.sub(r"\n{3,}", "\n\n", lines).strip()[:PREVIEW_CHARACTERS]


def _decode(data: bytes, charset: str | None) -> str:
    """Try UTF-8 first: other text is hardly ever valid in it, and labels are often wrong."""
    try:
        declared = codecs.lookup(charset or "cp949").name
        b"x".decode(declared, errors="replace")
    except (LookupError, ValueError):
        declared = "cp949"
    declared = _WIDER.get(declared, declared)
    seven_bit = declared.startswith(("iso2022", "utf-7", "utf-16", "hz"))
    for encoding in (declared,) if seven_bit else ("utf-8", declared, "cp949"):
        with suppress(UnicodeError):
            return data.decode(encoding)
    return data.decode(declared, errors="replace")


class _VisibleText(HTMLParser):
    _HIDDEN = ("script", "style", "title")
    _BLOCKS = ("br", "div", "p", "tr", "li", "h1", "h2", "h3")

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden = tag in self._HIDDEN
        if tag in self._BLOCKS or tag == "td":
            self.pieces.append(" " if tag == "td" else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.pieces.append(re.sub(r"\s+", " ", data))
