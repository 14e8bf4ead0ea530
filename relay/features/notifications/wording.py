"""How notifications read in Telegram."""

import re
from collections.abc import Sequence

from relay.features.notifications.model import LONGEST_NAME, Notification
from relay.protocol.output import PUSHED_CHARACTERS
from relay.protocol.text import excerpt, strip_escapes
from relay.protocol.times import HOUR, span
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.telegram.post import Button

# This many titles of 120 emoji each still fit in one message.
DIGEST_TITLES = 15

BUTTON_MUTE = 2 * HOUR

_CODE_BLOCK = re.compile(r"^(`{3,})\w*\n(.*?)(?:\n\1(?=…?$)|\Z)", re.MULTILINE | re.DOTALL)
_MARKS = {"info": "", "alert": "⚠️ ", "critical": "🚨 "}


def push_text(rt: Runtime, first: Notification, latest: Notification, count: int) -> str:
    """Return the message for one notification, and for its repeats up to the `latest`."""
    title, topic = strip_escapes(first.title), excerpt(first.topic or "", LONGEST_NAME)
    parts = [f"{_prefix([first])} {_line(first, title, topic, count)}", _body(first)]
    if count > 1:
        when = latest.created_at.astimezone(rt.settings.zone)
        news = f":\n{_body(latest)}" if _body(latest) not in ("", parts[1]) else "."
        parts.append(rt.tr("The last was at {time}", time=f"{when:%H:%M:%S}") + news)
    return "\n\n".join(filter(None, parts))


def mute_button(rt: Runtime, notification: Notification) -> Button:
    label = rt.tr(
        "Mute {name} for {time}",
        name=excerpt(muted_by_button(notification), 30),
        time=span(BUTTON_MUTE),
    )
    return Button(label, f"mute:{notification.id}")


def muted_by_button(notification: Notification) -> str:
    return notification.source or notification.topic or notification.title


def mute_request(notification: Notification) -> dict[str, object]:
    """Return what the button on a notification asks for, in the chat and on the page."""
    return {"name": muted_by_button(notification), "seconds": BUTTON_MUTE, "at_least": True}


def digest_text(rt: Runtime, listed: Sequence[tuple[Notification, int]], total: int) -> str:
    """Return the one message that stands for `total` pushes, and lists some with their counts."""
    shown = [each for each, _ in listed]
    lines = [_prefix(shown) + " " + rt.tr("{count:,} notifications", count=total), ""]
    for each, count in listed:
        topic = excerpt(each.topic or "", 20)
        lines.append(f"• {_line(each, excerpt(each.title, 120 - len(topic)), topic, count)}")
    if total > len(shown):
        lines.append(rt.tr("… and {count:,} more: relay notify recent", count=total - len(shown)))
    return "\n".join(lines)


def is_silent(shown: Sequence[Notification], settings: Settings, now: float) -> bool:
    return settings.is_quiet_at(now) and all(each.severity != "critical" for each in shown)


def _line(notification: Notification, title: str, topic: str, count: int) -> str:
    times = f" (×{count:,})" if count > 1 else ""
    return f"{_MARKS[notification.severity]}{title}{times}{f' · {topic}' if topic else ''}"


def _body(notification: Notification) -> str:
    """A push is plain text, so a code block needs no fence. Nor is the title said twice."""
    body = strip_escapes(notification.body or "")
    start = body[:PUSHED_CHARACTERS] + ("…" if len(body) > PUSHED_CHARACTERS else "")
    first_line, _, rest = start.partition("\n")
    start = rest.lstrip("\n") if first_line == notification.title else start
    return _CODE_BLOCK.sub(r"\2", start) if start.strip() else ""


def _prefix(shown: Sequence[Notification]) -> str:
    scheduled = all((each.source or "").startswith("cron:") for each in shown)
    return "[CRON]" if scheduled else "[NOTIFICATION]"
