"""What the owner reads about a check, a device or a wrapped command."""

import re
import shlex
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from relay.features.checks.model import Check, CheckNews, Outage, Timetable
from relay.features.notifications.api import NotificationDraft, StateChange, mended
from relay.protocol.output import as_displayed, fenced, quoted_ends
from relay.protocol.text import excerpt
from relay.protocol.times import LONGEST, MINUTE, moment, parse_duration, span
from relay.settings.model import Settings
from relay.wrapper import KEPT_BYTES, Termination


def expected(timetable: Timetable) -> str:
    return timetable.cron or f"every {_duration(timetable.every or 0)}"


def of_check(
    settings: Settings, check: Check, timetable: Timetable, news: CheckNews
) -> NotificationDraft:
    last = _time(settings, check.last_ping) if check.last_ping else None
    if news is CheckNews.RECOVERED:
        body = f"It reported success at {last}."
    elif check.failed:
        body = f"It reported a failure at {last}.\n\n{check.detail}"
    else:
        before = f"Its last ping was at {last}." if last else "It has never been pinged."
        late = "It started at {} and has not ended." if check.started_at else "It was due at {}."
        body = f"{late.format(_time(settings, check.due(timetable)))} {before}"
    return _change(f"Check {check.name} {news}", body.strip(), f"check:{check.name}", news)


def of_device(settings: Settings, outage: Outage, news: CheckNews) -> NotificationDraft:
    name, since = outage.device, _time(settings, outage.silent_since)
    body = f"No word from it since {since}. Check its power, its network and `relay status` there."
    if news is CheckNews.RECOVERED:
        body = f"It was heard at {since}."
    return _change(f"Device {name} {news}", body, f"device:{name}", news)


def of_run(
    settings: Settings, command: Sequence[str], name: str | None, ending: Termination
) -> NotificationDraft:
    name = excerpt(settings.redact(name or " ".join(command)), 80)
    return mended(
        title=f"{name} failed (exit {ending.code})" if ending.code else f"{name} succeeded",
        body=run_report(settings, command, ending),
        severity="alert" if ending.code else "info",
        source=f"run:{name}",
    )


def run_report(
    settings: Settings, command: Sequence[str], ending: Termination, lead: str = ""
) -> str:
    """Describe a run, so that its last output is in a push that begins with `lead`."""
    line = fenced(excerpt(settings.redact(shlex.join(command)), 160))
    where = f" on {settings.here}" if settings.here else ""
    head = f"{line}\nExit {ending.code}{where}, after {_duration(ending.seconds)}."
    outputs = {"stdout": _text(settings, ending.stdout), "stderr": _text(settings, ending.stderr)}
    return head + quoted_ends(outputs, after=lead + head)


def _text(settings: Settings, output: bytes) -> str:
    # Where the output was cut there may be half of a secret, which could not be masked.
    text = output.decode(errors="replace")
    if len(output) == KEPT_BYTES:
        text = re.sub(r"\A\S{0,4096}", "", text[256:])
    return settings.redact(as_displayed(text))


def _change(title: str, body: str, source: str, news: CheckNews) -> NotificationDraft:
    severity = "info" if news is CheckNews.RECOVERED else "alert"
    return mended(StateChange, title=title, body=body, source=source, severity=severity)


def _time(settings: Settings, timestamp: float) -> str:
    return f"{moment(timestamp).astimezone(ZoneInfo(settings.timezone)):%Y-%m-%d %H:%M}"


def _duration(seconds: float) -> str:
    """Give the two largest units: `1h 30m`."""
    if seconds < MINUTE:
        return f"{round(seconds, 1):g}s"
    rest = seconds - parse_duration(span(min(seconds, LONGEST)))
    return f"{span(seconds)} {span(rest)}" if rest >= 1 else span(seconds)
