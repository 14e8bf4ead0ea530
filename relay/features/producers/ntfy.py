"""ntfy's way to publish, read as a notification."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from relay.errors import RelayError
from relay.features.notifications.api import LARGEST_BODY, NotificationDraft, decode_words, mended
from relay.features.producers.payloads import first_text, parse, readable, text_of
from relay.protocol.lazy import LazyModel
from relay.protocol.output import PUSHED_CHARACTERS
from relay.runtime import Severity

TOPIC = "[A-Za-z0-9_-]{1,64}"

# Of each option's spellings, the first that is given counts.
_SPELLINGS = {
    "title": "x-title title t",
    "message": "x-message message m",
    "priority": "x-priority priority prio p",
    "tags": "x-tags tags tag ta",
    "click": "x-click click",
    "actions": "x-actions actions action",
    "attach": "x-attach attach a",
    "filename": "x-filename filename file f",
    "delay": "x-delay delay x-at at x-in in",
    "template": "x-template template tpl",
    "email": "x-email x-e-mail email e-mail mail e",
    "call": "x-call call",
}
# Pushing such a post anyway would say the wrong thing, or say it at the wrong time.
_LACKING = {
    "delay": "relay cannot delay a post (In, At, Delay). Post it when it is due.",
    "template": "relay does not fill in templates. Post the JSON to /api/webhook/SOURCE.",
}
# Browsers and proxies add HTTP's own Priority header, such as `u=1, i`.
_HTTP_PRIORITY = re.compile(r"(u=\d|i)\b.*")
_LONGEST_ACTIONS = 4096
_ACTION = re.compile(r"""(?:"[^"]*"|'[^']*'|[^;])+""")
_ACTION_FIELD = re.compile(r"""\s*(?:([\w.-]+)\s*=\s*)?(?:"([^"]*)"|'([^']*)'|([^,]+))""")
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
    def of(cls, draft: NotificationDraft, new_id: str, now: float) -> Self:
        return cls(
            id=new_id, time=int(now), topic=draft.topic, title=draft.title, message=draft.body
        )


def options_in(headers: Mapping[str, str], query: Mapping[str, str]) -> dict[str, Any]:
    """Return ntfy's options by their JSON names. A header counts for more than a parameter."""
    in_headers = {name.lower(): value for name, value in headers.items()}
    in_query = {name.lower(): value for name, value in query.items()}
    if _HTTP_PRIORITY.fullmatch(in_headers.get("priority", "")):
        del in_headers["priority"]
    options = {}
    for option, spellings in _SPELLINGS.items():
        values = (given.get(word) for given in (in_headers, in_query) for word in spellings.split())
        if value := next(filter(None, values), None):
            options[option] = decode_words(value.encode(errors="replace").decode())
    if "message" in options:
        options["message"] = options["message"].replace("\\n", "\n")
    return options


def from_text(topic: str, options: dict[str, Any], body: bytes) -> NotificationDraft:
    """Read a post to `/TOPIC`. A body that is a file, or is too long, is kept in the metadata."""
    text = readable(body)
    if text is None or len(body) > LARGEST_BODY or "\ufffd" in text:
        options["base64"] = base64.b64encode(body).decode()
    if text is None or ("filename" in options and "base64" in options):
        text = (
            f"A file: {options.get('filename', 'attachment')}\n"
            f"Its {len(body):,} bytes are in this notification's metadata, as Base64."
        )
    message = "\n\n".join(filter(None, (options.pop("message", ""), text.strip())))
    return _draft(topic, message, options)


def from_json(payload: Any, options: dict[str, Any]) -> NotificationDraft:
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


def _draft(topic: str, message: str, options: dict[str, Any]) -> NotificationDraft:
    for option, lack in _LACKING.items():
        if text_of(options.get(option)).lower() not in ("", "0", "no", "false"):
            raise RelayError(f"{option}: {lack}", field=option)
    if not message and (attached := text_of(options.get("attach"))):
        name = text_of(options.get("filename")) or attached.partition("?")[0].rpartition("/")[2]
        message = f"A file: {name or 'attachment'}"
    message = message or "triggered"
    parts = [message, "\n".join(_links(options))]
    if len("\n\n".join(parts)) > PUSHED_CHARACTERS:  # The push would end before the links.
        parts.reverse()
    return mended(
        title=text_of(options.get("title")) or message,
        body="\n\n".join(filter(None, parts)),
        topic=topic,
        severity=_SEVERITIES.get(text_of(options.get("priority")).lower(), "info"),
        source=f"ntfy:{topic}",
        metadata=options or None,
    )


def _links(options: dict[str, Any]) -> Iterator[str]:
    """Yield a line for each link, and one that names what relay was asked for and cannot do."""
    yield from filter(None, (text_of(options.get(name)) for name in ("click", "attach")))
    lacking = [name for name in ("email", "call") if options.get(name)]
    for action in _actions(options.get("actions")):
        label = first_text(action, "label")
        if first_text(action, "action").lower() == "view":
            yield f"{label}: {first_text(action, 'url')}"
        else:
            lacking.append(f"the button “{label}”")
    if lacking:
        yield f"Not available in relay: {', '.join(lacking)}."


def _actions(given: Any) -> list[Any]:
    """Read a list, JSON, or the short form: `view, Open, URL; action=http, label="a, b"`."""
    if isinstance(given, str):
        given = parse(given.encode(), "")
    if not isinstance(given, str):
        return given if isinstance(given, list) else []
    actions = []
    for text in filter(str.strip, _ACTION.findall(given[:_LONGEST_ACTIONS])):
        places = iter(("action", "label", "url"))
        fields = ((next(places, ""), *field) for field in _ACTION_FIELD.findall(text))
        actions.append({key or place: "".join(value) for place, key, *value in fields})
    return actions
