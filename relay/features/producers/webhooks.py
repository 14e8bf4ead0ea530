"""What the webhooks of other programs say. There is no I/O here, and no payload is refused."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from relay.features.notifications.model import GRAVITY, Severity
from relay.features.producers.payloads import dig, first_text, items, text_of
from relay.protocol.output import fenced

_WORDS: dict[Severity, str] = {
    "info": "info information informational notice debug low none normal ok success good",
    "critical": "critical crit fatal emergency emerg disaster urgent page",
}
_SEVERITIES = {word: severity for severity, words in _WORDS.items() for word in words.split()}
_GITHUB_FAILURES = ("failure", "timed_out", "startup_failure", "error")
_GITHUB_SUBJECTS = (
    *("pull_request", "issue", "discussion", "release"),
    *("workflow_run", "workflow_job", "check_run", "check_suite", "deployment_status"),
)


@dataclass(frozen=True)
class Event:
    """One thing that a webhook says.

    An alert that fires for a while has a `key`, and a `state` that stays the same for as long as
    there is nothing new to tell of it.
    """

    title: str
    body: str = ""
    severity: Severity = "info"
    key: str | None = None
    state: str = ""
    resolved: bool = False


def events_in(payload: Any, github_event: str | None = None) -> list[Event]:
    """Return at least one event."""
    if alerts := [alert for alert in items(payload, "alerts") if dig(alert, "labels")]:
        return [_alertmanager(alert) for alert in alerts]
    if dig(payload, "heartbeat") and dig(payload, "monitor"):
        return [_uptime_kuma(payload)]
    return [_github(payload, github_event) if github_event else _other(payload)]


def summary(events: Sequence[Event]) -> Event:
    """Return the one event that stands for several of one request, the gravest first."""
    first, *others = sorted(events, key=lambda event: -GRAVITY[event.severity])
    if not others:
        return first
    body = "\n\n".join(f"{event.title}\n{event.body}".strip() for event in (first, *others))
    return Event(f"{first.title[:100]} (and {len(others)} more)", body, first.severity)


def _severity(word: str, default: Severity) -> Severity:
    """A word that is not known to be harmless deserves attention."""
    return _SEVERITIES.get(word.lower(), "alert") if word else default


def _alertmanager(alert: dict[str, Any]) -> Event:
    """Grafana's alerts have the same shape."""
    labels, resolved = alert["labels"], alert.get("status") == "resolved"
    name = first_text(labels, "alertname") or "Alert"
    about = first_text(alert, "annotations.summary", "labels.instance")
    pairs = labels.items() if isinstance(labels, dict) else ()
    lines = (
        first_text(alert, "annotations.description", "annotations.message"),
        first_text(alert, "valueString"),
        ", ".join(f"{label}={value}" for label, value in pairs if label != "alertname"),
        first_text(alert, "generatorURL"),
    )
    return Event(
        title=("Resolved: " if resolved else "") + (f"{name}: {about}" if about else name),
        body="\n".join(filter(None, lines)),
        severity="info" if resolved else _severity(first_text(labels, "severity"), "alert"),
        key=first_text(alert, "fingerprint") or json.dumps(labels, sort_keys=True),
        state="resolved" if resolved else f"firing {first_text(alert, 'startsAt')}",
        resolved=resolved,
    )


def _uptime_kuma(payload: dict[str, Any]) -> Event:
    states = {"0": "down", "1": "up", "2": "pending", "3": "in maintenance"}
    state = states.get(first_text(payload, "heartbeat.status"), "changed")
    name = first_text(payload, "monitor.name") or "A monitor"
    return Event(
        title=f"{name} is {state}",
        body=first_text(payload, "heartbeat.msg", "msg"),
        severity="alert" if state == "down" else "info",
        key=first_text(payload, "monitor.id") or name,
        state=state,
    )


def _github(payload: Any, event: str) -> Event:
    subject = next(filter(None, (dig(payload, key) for key in _GITHUB_SUBJECTS)), None)
    result = first_text(subject, "conclusion") or first_text(
        payload, "deployment_status.state", "state"
    )
    words = (
        first_text(payload, "repository.full_name", "organization.login"),
        event.replace("_", " "),
        result or first_text(payload, "action", "ref").removeprefix("refs/heads/"),
    )
    about = first_text(subject, "title", "name", "tag_name")
    lines = (
        *(first_text(commit, "message").partition("\n")[0] for commit in items(payload, "commits")),
        first_text(payload, "comment.body", "review.body", "zen"),
        first_text(payload, "sender.login"),
        first_text(payload, "comment.html_url", "compare") or first_text(subject, "html_url"),
    )
    return Event(
        title=" ".join(filter(None, words)) + (f": {about}" if about else ""),
        body="\n".join(filter(None, lines)),
        severity="alert" if result in _GITHUB_FAILURES else "info",
    )


def _other(payload: Any) -> Event:
    """A Slack-style body, apprise's `json://`, or anything else."""
    title = first_text(payload, "title", "subject", "summary")
    parts = [payload, *(part for key in ("attachments", "embeds") for part in items(payload, key))]
    texts = [first_text(payload, "message", "text", "body", "content", "msg", "description")]
    texts += [first_text(block, "text.text") for part in parts for block in items(part, "blocks")]
    for part in parts[1:]:
        texts += [first_text(part, "title"), first_text(part, "text", "description", "fallback")]
    body = "\n\n".join(dict.fromkeys(filter(None, texts))) or text_of(payload)
    # apprise gives the severity as `type`, where most others name a kind of event.
    kind = first_text(payload, "type")
    word = first_text(payload, "severity", "level") or kind * (kind in ("warning", "failure"))
    whole = fenced(json.dumps(payload, ensure_ascii=False)) if payload and not body else ""
    return Event(title or body, body or whole, _severity(word, "info"))
