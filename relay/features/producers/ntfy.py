"""ntfy's way to publish, read as a notification."""

import base64
import re
from collections.abc import Mapping
from typing import Any, Self

from relay.errors import RelayError
from relay.features.notifications.mail.charsets import decode_words
from relay.features.notifications.model import LARGEST_BODY, Draft, Severity, mended
from relay.features.producers.payloads import text_of
from relay.protocol.lazy import LazyModel

TOPIC = "[A-Za-z0-9_-]{1,64}"

_SPELLINGS = {
    "title": "x-title title t",
    "message": "x-message message m",
    "priority": "x-priority priority prio p",
    "tags": "x-tags tags tag ta",
    "click": "x-click click",
    "actions": "x-actions actions action",
    "attach": "x-attach attach a",
    "filename": "x-filename filename file f",
}
_OPTIONS = {word: option for option, words in _SPELLINGS.items() for word in words.split()}
_SEVERITIES: dict[str, Severity] = {
    **dict.fromkeys(("4", "high"), "alert"),
    **dict.fromkeys(("5", "max", "urgent"), "critical"),
}


class Published(LazyModel):
    """ntfy's answer to a post."""

    id: str
    time: int
    event: str = "message"
    topic: str | None
    title: str
    message: str | None

    @classmethod
    def of(cls, draft: Draft, new_id: str, now: float) -> Self:
        return cls(
            id=new_id, time=int(now), topic=draft.topic, title=draft.title, message=draft.body
        )


def options_in(headers: Mapping[str, str], query: Mapping[str, str]) -> dict[str, Any]:
    """Return ntfy's options by their JSON names. A header counts for more than a parameter."""
    return {
        option: decode_words(value.encode(errors="replace").decode())
        for given in (query, headers)
        for name, value in given.items()
        if (option := _OPTIONS.get(name.lower())) and value
    }


def from_text(topic: str, options: dict[str, Any], body: bytes) -> Draft:
    """Read a post to `/TOPIC`. A body that is a file, or is too long, is kept in the metadata."""
    text = body.decode(errors="replace")
    if len(body) > LARGEST_BODY or "\ufffd" in text:
        options["base64"] = base64.b64encode(body).decode()
    if "filename" in options and "base64" in options:
        text = f"A file: {options['filename']}"
    message = "\n\n".join(filter(None, (options.pop("message", ""), text.strip())))
    return _draft(topic, message, options)


def from_json(payload: Any, options: dict[str, Any]) -> Draft:
    """Read a post to `/`."""
    topic = payload.get("topic") if isinstance(payload, dict) else None
    if not isinstance(topic, str) or not re.fullmatch(TOPIC, topic):
        raise RelayError(
            "topic: send a JSON object whose topic is up to 64 of A-Z, a-z, 0-9, _ and -, "
            "or post the text to /TOPIC.",
            field="topic",
        )
    fields = options | payload
    return _draft(topic, text_of(fields.get("message")), fields)


def _draft(topic: str, message: str, options: dict[str, Any]) -> Draft:
    message = message or "triggered"
    link = text_of(options.get("click"))
    return mended(
        title=text_of(options.get("title")) or message,
        body=f"{message}\n\n{link}" if link else message,
        topic=topic,
        severity=_SEVERITIES.get(text_of(options.get("priority")).lower(), "info"),
        source=f"ntfy:{topic}",
        metadata=options or None,
    )
