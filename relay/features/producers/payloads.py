"""A request's body as data, whatever it is, and ways to look into it that cannot fail."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json

from relay.features.notifications.model import check_metadata_depth

_FORM = "application/x-www-form-urlencoded"


def parse(body: bytes, content_type: str) -> Any:
    """Return JSON's value, else a form's fields, else the text. `curl -d` calls each a form."""
    text = body.decode("utf-8-sig", errors="replace")
    with suppress(ValueError):
        payload = check_metadata_depth(from_json(text, allow_inf_nan=False))
        json.dumps(payload, allow_nan=False)  # 1e999 is read as infinity.
        return payload
    if content_type == _FORM:
        with suppress(ValueError):
            fields = dict(parse_qsl(text, keep_blank_values=True, strict_parsing=True))
            # Slack and GitHub may wrap their JSON in a form.
            return parse(fields["payload"].encode(), "") if "payload" in fields else fields or text
    return text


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
