"""Reading raw mail, as a mail program saves it or pipes it."""

import codecs
import email
import re
from collections.abc import Iterator
from email.message import Message
from email.policy import Compat32
from typing import Any

import webencodings
from selectolax.lexbor import LexborHTMLParser

from relay.errors import RelayError
from relay.features.notifications.mail.charsets import decode
from relay.features.notifications.mail.model import LONGEST_WRITTEN, PREVIEW_CHARACTERS

LARGEST_MAIL = 50 << 20
_LONGEST_TEXT = 1 << 20
_OUTLOOK = b"\xd0\xcf\x11\xe0"
# A mail piped from a server may have "From " at the start of a paragraph, so the date counts too.
_MBOX_SEPARATOR = re.compile(rb"\n(?=From \S+ +\w{3} \w{3} [^\n]{10,60}\n[\w-]+:)")
# The headers of a mail, or of one that it forwards whole. With no blank line to end them, only
# what stands before the sender or the subject is surely not the body.
_HEADERS = re.compile(
    rb"(\A(?:From [^:].*\n)?|^content-type: *message/rfc822.*\n(?:.+\n){0,20}\n)"
    rb"((?:.+\n)++(?=\n)|(?:.+\n)*(?=from:|subject:))",
    re.IGNORECASE | re.MULTILINE,
)
_NAME = re.compile(rb"^([^\s:][^\n:]{0,75}):", re.MULTILINE)
_UNINDENTED = re.compile(rb"^(?![ \t]|[!-9;-~]+:|\Z)", re.MULTILINE)

_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_BLOCKS = "br, div, p, tr, li, h1, h2, h3, h4, h5, h6, blockquote, pre"
# Senders pad a mail with these, so that a preview shows nothing after the first sentence.
_PADDING = re.compile(r"(?<!\S)[\u00ad\u034f\u200b-\u200d\u2060\ufeff]+")


class _Trimmed(Compat32):
    """Gives each header as it was written, less the white space around it."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        return value.strip()


def read_mails(data: bytes) -> list[dict[str, str]]:
    """Return the fields of each `Mail` in an .eml or mbox file, or say why it is neither."""
    if data.startswith(_OUTLOOK):
        raise RelayError("this is an Outlook .msg file. Save the mail as .eml, and pass that.")
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = webencodings.decode(data, "utf-8")[0].lstrip("\ufeff").encode()
    data = re.sub(rb"\r\r?\n|\r", b"\n", data).lstrip()
    pieces = _MBOX_SEPARATOR.split(data) if data.startswith(b"From ") else [data]
    try:
        mails = (_HEADERS.sub(_well_formed, piece) for piece in pieces)
        return [_read(email.message_from_bytes(mail, policy=_Trimmed())) for mail in mails]
    except RecursionError:
        raise RelayError("the mail's parts are nested too deeply to be read.") from None


def _well_formed(found: re.Match[bytes]) -> bytes:
    """Mend lines such as `X Spam Score: 0`, which Python's parser takes for the body's first."""
    named = _NAME.sub(lambda name: re.sub(rb"[^!-~]", b"-", name[1].rstrip()) + b":", found[2])
    return found[1] + _UNINDENTED.sub(b" ", named)


def _read(message: Message) -> dict[str, str]:
    if not (sender := _header(message, "from")):
        raise RelayError(
            "standard input is not a mail: it has no From header. "
            "Pass a whole .eml or mbox file, as the mail program saved it.",
            field="from",
        )
    return {
        "from": sender,
        "uid": "raw",
        "subject": _header(message, "subject"),
        "preview": "\n\n".join(_texts(message))[:PREVIEW_CHARACTERS],
        "message_id": _header(message, "message-id"),
        "date": _header(message, "date"),
    }


def _header(message: Message, name: str) -> str:
    written = message.get(name, "")[:LONGEST_WRITTEN].encode("ascii", "surrogateescape")
    return " ".join(decode(written).split())


def _texts(part: Message) -> Iterator[str]:
    """Yield the texts that a mail program would show, in order."""
    if part.get_content_disposition() == "attachment":
        return
    if part.is_multipart():
        children = [list(_texts(child)) for child in part.get_payload()]  # type: ignore[arg-type]
        if part.get_content_subtype() == "alternative":  # The last is the one meant to be seen.
            children = [texts for texts in children if texts][-1:]
        yield from (text for texts in children for text in texts)
    elif part.get_content_type() in ("text/plain", "text/html"):
        payload = part.get_payload(decode=True)
        assert isinstance(payload, bytes)
        text = decode(payload[:_LONGEST_TEXT], part.get_content_charset())
        if text := _tidy(_visible(text) if part.get_content_subtype() == "html" else text):
            yield text


def _visible(html: str) -> str:
    page = LexborHTMLParser(" ".join(html.split()))
    page.strip_tags(["head", "script", "style", "template"])
    for node in reversed(page.css("[style], [hidden]")):
        if "hidden" in node.attributes or _HIDING_STYLE.search(node.attributes["style"] or ""):
            node.decompose(recursive=False)
    for selector, gap in ((_BLOCKS, "\n"), ("td, th", " ")):
        for node in page.css(selector):
            node.insert_before(gap)
    return page.text()


def _tidy(text: str) -> str:
    lines = "\n".join(" ".join(line.split()) for line in _PADDING.sub("", text).splitlines())
    return re.sub(r"\n{3,}", "\n\n", lines).strip()
