"""What the owner reads about a check, a device or a wrapped command."""

import re
import shlex
from collections.abc import Sequence

from relay.features.checks.model import Check, CheckNews, Outage, Timetable
from relay.features.notifications.api import NotificationDraft, StateChange, mended
from relay.protocol.language import phrase
from relay.protocol.output import as_displayed, fenced, quoted_ends
from relay.protocol.text import excerpt
from relay.protocol.times import LONGEST, MINUTE, parse_duration, span
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.wrapper import KEPT_BYTES, Termination

_CHECK_TITLES = {
    CheckNews.DOWN: phrase("Check {name} is down"),
    CheckNews.STILL_DOWN: phrase("Check {name} is still down"),
    CheckNews.RECOVERED: phrase("Check {name} is up again"),
}
_DEVICE_TITLES = {
    CheckNews.DOWN: phrase("Device {name} is down"),
    CheckNews.STILL_DOWN: phrase("Device {name} is still down"),
    CheckNews.RECOVERED: phrase("Device {name} is up again"),
}


def expected(timetable: Timetable) -> str:
    return timetable.cron or f"every {_duration(timetable.every or 0)}"


def of_check(rt: Runtime, check: Check, timetable: Timetable, news: CheckNews) -> NotificationDraft:
    last = _time(rt.settings, check.last_ping) if check.last_ping else None
    if news is CheckNews.RECOVERED:
        body = rt.tr("It reported success at {time}.", time=last)
    elif check.failed:
        body = rt.tr("It reported a failure at {time}.", time=last) + f"\n\n{check.detail}"
    else:
        late = phrase("It was due at {time}.")
        if check.started_at:
            late = phrase("It started at {time} and has not ended.")
        before = rt.tr("It has never been pinged.")
        if last:
            before = rt.tr("Its last ping was at {time}.", time=last)
        body = f"{rt.tr(late, time=_time(rt.settings, check.due(timetable)))} {before}"
    title = rt.tr(_CHECK_TITLES[news], name=check.name)
    return _change(title, body.strip(), f"check:{check.name}", news)


def of_device(rt: Runtime, outage: Outage, news: CheckNews) -> NotificationDraft:
    name, since = outage.device, _time(rt.settings, outage.silent_since)
    body = rt.tr(
        "No word from it since {time}. Check its power, its network and `relay status` there.",
        time=since,
    )
    if news is CheckNews.RECOVERED:
        body = rt.tr("It was heard at {time}.", time=since)
    return _change(rt.tr(_DEVICE_TITLES[news], name=name), body, f"device:{name}", news)


def of_run(
    rt: Runtime, command: Sequence[str], name: str | None, ending: Termination
) -> NotificationDraft:
    name = excerpt(rt.settings.redact(name or " ".join(command)), 80)
    title = phrase("{name} failed (exit {code})") if ending.code else phrase("{name} succeeded")
    return mended(
        title=rt.tr(title, name=name, code=ending.code),
        body=run_report(rt, command, ending),
        severity="alert" if ending.code else "info",
        source=f"run:{name}",
    )


def run_report(rt: Runtime, command: Sequence[str], ending: Termination, lead: str = "") -> str:
    """Describe a run, so that its last output is in a push that begins with `lead`."""
    settings, took = rt.settings, _duration(ending.seconds)
    line = fenced(excerpt(settings.redact(shlex.join(command)), 160))
    ended = phrase("Exit {code}, after {time}.")
    if settings.here:
        ended = phrase("Exit {code} on {device}, after {time}.")
    head = f"{line}\n{rt.tr(ended, code=ending.code, device=settings.here, time=took)}"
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
    return f"{settings.local_time(timestamp):%Y-%m-%d %H:%M}"


def _duration(seconds: float) -> str:
    """Give the two largest units: `1h 30m`."""
    if seconds < MINUTE:
        return phrase("{count}s", count=f"{round(seconds, 1):g}")
    rest = seconds - parse_duration(span(min(seconds, LONGEST)))
    both = phrase("{larger} {smaller}", larger=span(seconds), smaller=span(rest))
    return both if rest >= 1 else span(seconds)
