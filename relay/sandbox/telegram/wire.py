"""As much of HTTP/1.1 as clients of the Bot API use."""

import http.client
import json
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message as Headers
from email.utils import formatdate
from io import BufferedReader
from urllib.parse import unquote

from relay.sandbox.telegram.files import MAX_UPLOAD
from relay.sandbox.telegram.refusals import Json

MAX_BODY = MAX_UPLOAD + 2**20
MAX_LINE = 2**16
BLOCK = 2**20


class Malformed(Exception):
    """What arrived is not HTTP."""


@dataclass(frozen=True, slots=True)
class Request:
    """One request. `body` is None if it was too large to keep."""

    path: str
    query: str
    headers: Headers
    body: bytes | None
    keep_alive: bool


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: bytes
    content_type: str = "application/json"

    @classmethod
    def of_json(cls, status: int, body: Json) -> "Response":
        return cls(status, json.dumps(body, separators=(",", ":")).encode())

    @classmethod
    def of_front_proxy(cls, status: int) -> "Response":
        """The HTML page that the proxy in front of the API writes."""
        title = f"{status} {http.client.responses[status]}"
        page = f"<html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>"
        return cls(status, page.encode(), "text/html")

    def to_bytes(self, now: float, keep_alive: bool) -> bytes:
        """The head and the body in one piece, so that they cost one write."""
        head = (
            f"HTTP/1.1 {self.status} {http.client.responses.get(self.status, 'Error')}\r\n"
            f"Date: {formatdate(now, usegmt=True)}\r\n"
            f"Content-Type: {self.content_type}\r\n"
            f"Content-Length: {len(self.body)}\r\n"
            f"Connection: {'keep-alive' if keep_alive else 'close'}\r\n\r\n"
        )
        return head.encode() + self.body


def read_request(reader: BufferedReader, connection: socket.socket) -> Request:
    """Read one whole request. Raises EOFError if the client leaves before its end."""
    try:
        _, target, version = _line(reader).decode(errors="surrogateescape").split()
        headers = http.client.parse_headers(reader)
        if headers.get("Expect", "").lower() == "100-continue":
            connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = _body(reader, headers)
    except (ValueError, http.client.HTTPException) as error:
        raise Malformed from error
    path, _, query = target.partition("?")
    keep_alive = version == "HTTP/1.1" and headers.get("Connection", "").lower() != "close"
    return Request(unquote(path), query, headers, body, keep_alive)


def _body(reader: BufferedReader, headers: Headers) -> bytes | None:
    if headers.get("Transfer-Encoding", "").lower() == "chunked":
        blocks = _chunks(reader)
    else:
        blocks = _blocks(reader, int(headers.get("Content-Length", "0")))
    kept, size = [], 0
    # An oversized body is read to its end, or the client would see a reset and not the 413.
    for block in blocks:
        size += len(block)
        if size <= MAX_BODY:
            kept.append(block)
    return b"".join(kept) if size <= MAX_BODY else None


def _chunks(reader: BufferedReader) -> Iterator[bytes]:
    while size := int(_line(reader).partition(b";")[0], 16):
        yield from _blocks(reader, size)
        _line(reader)
    while _line(reader).strip():
        pass


def _blocks(reader: BufferedReader, size: int) -> Iterator[bytes]:
    while size > 0:
        block = reader.read(min(size, BLOCK))
        if not block:
            raise EOFError
        size -= len(block)
        yield block


def _line(reader: BufferedReader) -> bytes:
    line = reader.readline(MAX_LINE)
    if line.endswith(b"\n"):
        return line
    raise Malformed if len(line) == MAX_LINE else EOFError
