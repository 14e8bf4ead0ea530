"""A request's body as data, whatever it is, and ways to look into it that cannot fail."""

import email
import json
from collections.abc import Mapping
from contextlib import suppress
from email.utils import collapse_rfc2231_value
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json

from relay.features.notifications.api import check_metadata_depth

# Slack and GitHub, Discord, and Uptime Kuma may wrap their JSON in a form's field.
_WRAPPERS = ("payload", "payload_json", "data")


def parse(body: bytes, content_type: str) -> Any:
    """Return JSON's value, else a form's fields, else the text. `curl -d` calls each a form."""
    text = body.decode("utf-8-sig", errors="replace")
    with suppress(ValueError):
        return _json(text)
    fields: dict[str, str] = {}
    with suppress(ValueError, RecursionError):
        if content_type.lower().startswith("application/x-www-form-urlencoded"):
            fields = dict(parse_qsl(text, keep_blank_values=True, strict_parsing=True))
        elif content_type.lower().startswith("multipart/form-data"):
            fields = _multipart(body, content_type)
    return form_fields(fields) or text


def form_fields(fields: Mapping[str, str]) -> dict[str, Any]:
    """Return a form's or a query's fields, with the JSON objects among them read."""
    read: dict[str, Any] = dict(fields)
    for name, text in fields.items():
        if text.lstrip().startswith("{"):
            with suppress(ValueError):
                read[name] = _json(text)
    wrapper = next((name for name in _WRAPPERS if isinstance(read.get(name), dict)), None)
    wrapped: dict[str, Any] = read.pop(wrapper) if wrapper else {}
    return read | wrapped


def _json(text: str) -> Any:
    value = check_metadata_depth(from_json(text, allow_inf_nan=False))
    json.dumps(value, allow_nan=False)  # 1e999 is read as infinity.
    return value


def _multipart(body: bytes, content_type: str) -> dict[str, str]:
    """aiohttp's reader needs the stream, which checking the signature has used up."""
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    fields = {}
    for part in form.walk():
        name = part.get_param("name", header="content-disposition")
        data = part.get_payload(decode=True)
        if name and isinstance(data, bytes):
            text, size = readable(data), f"A file of {len(data):,} bytes"
            fields[collapse_rfc2231_value(name)] = size if text is None else text
    return fields


def readable(data: bytes) -> str | None:
    """Return the text, or None for a file. A log stays text though it has a few stray bytes."""
    text = data.decode(errors="replace")
    return None if text.count("\ufffd") + text.count("\0") > len(text) / 10 else text


def dig(payload: Any, *path: str) -> Any:
    """Return what is under these keys, or None."""
    for key in path:
        payload = payload.get(key) if isinstance(payload, dict) else None
    return payload


def items(payload: Any, key: str) -> list[Any]:
    """Return the list under a key, or an empty one."""
    found = dig(payload, key)
    return found if isinstance(found, list) else []


def text_of(value: Any) -> str:
    """Return a text or a number as text, and anything else as nothing."""
    return str(value).strip() if isinstance(value, str | int | float) else ""


def first_text(payload: Any, *paths: str) -> str:
    """Return the first text that is found at one of these dotted paths."""
    return next(filter(None, (text_of(dig(payload, *path.split("."))) for path in paths)), "")
