"""A call's parameters, from whichever encoding the client chose."""

import json
import re
from collections.abc import Iterator
from email.message import Message as Headers
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value
from typing import Any
from urllib.parse import parse_qsl, unquote

from relay.sandbox.telegram.files import Upload
from relay.sandbox.telegram.refusals import Json, bad_request, too_large
from relay.sandbox.telegram.wire import Request

_SURROGATE = re.compile("[\ud800-\udfff]")


class Params:
    """Typed access to values that are native in JSON and strings in a form."""

    def __init__(self, values: Json) -> None:
        self.values = values

    @classmethod
    def of(cls, item: object) -> "Params":
        """The fields of an array's item, which has none unless it is an object."""
        return cls(item if isinstance(item, dict) else {})

    @classmethod
    def from_request(cls, request: Request) -> "Params":
        """Read the query string, then a JSON, urlencoded or multipart body."""
        if request.body is None:
            raise too_large()
        values = _form(request.query)
        match request.headers.get_content_type():
            case "application/json" if request.body:
                values |= _parsed(_decoded(request.body), dict, "request body")
            case "application/x-www-form-urlencoded":
                values |= _form(_decoded(request.body))
            case "multipart/form-data" if request.body:
                values |= dict(_parts(request.body, request.headers))
        return cls(values)

    def without_bytes(self) -> Json:
        """The values, with each upload reduced to its name and size."""
        return {
            key: {"name": value.name, "size": len(value.data)}
            if isinstance(value, Upload)
            else value
            for key, value in self.values.items()
        }

    def text(self, key: str) -> str:
        """A string, empty if the parameter is absent."""
        value = self.values.get(key)
        if value is None or isinstance(value, Upload):
            return ""
        text = value if isinstance(value, str) else json.dumps(value)
        if _SURROGATE.search(text):
            raise bad_request("strings must be encoded in UTF-8")
        return text

    def integer(self, key: str, default: int = 0) -> int:
        """A whole number. Like Telegram, this reads the leading digits and ignores the rest."""
        digits = re.match(r"-?[0-9]{1,19}", self.text(key))
        return int(digits[0]) if digits else default

    def flag(self, key: str) -> bool:
        """A Boolean, false if the parameter is absent."""
        return self.text(key).strip().lower() in {"true", "yes", "1"}

    def nested(self, key: str) -> "Params":
        """A JSON object, empty if the parameter is absent."""
        return Params(_parsed(self.text(key) or "{}", dict, key))

    def array(self, key: str) -> list[Any] | None:
        """A JSON array, or None if the parameter is absent."""
        text = self.text(key)
        return list(_parsed(text, list, key)) if text else None

    def upload(self, key: str) -> Upload | None:
        value = self.values.get(key)
        return value if isinstance(value, Upload) else None


def _decoded(raw: bytes) -> str:
    # Bad bytes are kept, so that the method which reads them can refuse them.
    return raw.decode(errors="surrogateescape")


def _form(encoded: str) -> Json:
    return dict(parse_qsl(encoded, keep_blank_values=True, errors="surrogateescape"))


def _parsed(text: str, kind: type, what: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise bad_request(f"can't parse {what} JSON object")
    return value


def _parts(body: bytes, headers: Headers) -> Iterator[tuple[str, str | Upload]]:
    _, *parts = (b"\r\n" + body).split(f"\r\n--{headers.get_boundary()}".encode())
    if not parts or not parts.pop().startswith(b"--"):
        raise bad_request("can't parse multipart/form-data body")
    for part in parts:
        head, _, content = part.partition(b"\r\n\r\n")
        fields = HeaderParser().parsestr(head.decode(errors="replace").lstrip())
        key = collapse_rfc2231_value(fields.get_param("name", "", "content-disposition"))
        name = fields.get_filename()
        yield key, _decoded(content) if name is None else Upload(unquote(name), content)
