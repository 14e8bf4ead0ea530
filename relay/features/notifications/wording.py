"""How notifications read in Telegram."""

from collections.abc import Sequence

from relay.features.notifications.model import Notification
from relay.protocol.output import PUSHED_CHARACTERS
from relay.protocol.text import excerpt, strip_escapes
from relay.settings.model import Settings

# This many titles of 120 emoji each still fit in one message.
DIGEST_TITLES = 15

_MARKS = {"info": "", "alert": "⚠️ ", "critical": "🚨 "}


def push_text(notification: Notification) -> str:
    """Return the message for one notification."""
    title = strip_escapes(notification.title)
    head = f"{_prefix([notification])} {_MARKS[notification.severity]}{title}"
    body = strip_escapes(notification.body or "")
    more = "…" if len(body) > PUSHED_CHARACTERS else ""
    return f"{head}\n\n{body[:PUSHED_CHARACTERS]}{more}" if body.strip() else head


def digest_text(shown: Sequence[Notification], total: int) -> str:
    """Return the one message that stands for `total` notifications."""
    lines = [f"{_prefix(shown)} {total:,} notifications", ""]
    lines += [f"• {_MARKS[each.severity]}{excerpt(each.title, 120)}" for each in shown]
    if total > len(shown):
        lines.append(f"… and {total - len(shown):,} more: relay notify recent")
    return "\n".join(lines)


def is_silent(shown: Sequence[Notification], settings: Settings, now: float) -> bool:
    """Whether a message should arrive without a sound."""
    return settings.is_quiet_at(now) and all(each.severity != "critical" for each in shown)


def _prefix(shown: Sequence[Notification]) -> str:
    scheduled = all((each.source or "").startswith("cron:") for each in shown)
    return "[CRON]" if scheduled else "[NOTIFICATION]"
