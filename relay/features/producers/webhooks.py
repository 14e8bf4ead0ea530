"""What the webhooks of other programs say. There is no I/O here, and no payload is refused."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from relay.features.notifications.api import GRAVITY
from relay.features.producers import slack
from relay.features.producers.payloads import dig, first_text, items, text_of
from relay.protocol.output import fenced
from relay.runtime import Severity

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
_GITHUB_SECURITY = (
    *("dependabot_alert", "code_scanning_alert", "secret_scanning_alert"),
    *("repository_vulnerability_alert", "security_advisory", "repository_advisory"),
)
# The actions after which a security alert asks for nothing new.
_GITHUB_CALM = (
    *("fixed", "resolve", "resolved", "closed_by_user", "withdrawn"),
    *("dismiss", "dismissed", "auto_dismissed", "assigned", "unassigned", "assignees_changed"),
)
_TROUBLE = ("alerting", "firing", "down", "error", "failed", "failure", "warning", "critical")


@dataclass(frozen=True)
class WebhookEvent:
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


def events_in(payload: Any, github_event: str | None = None) -> list[WebhookEvent]:
    """Return at least one event."""
    if alerts := [alert for alert in items(payload, "alerts") if dig(alert, "labels")]:
        return [_alertmanager(alert) for alert in alerts]
    if dig(payload, "heartbeat") and dig(payload, "monitor"):
        return [_uptime_kuma(payload)]
    if github_event in _GITHUB_SECURITY:
        return [_github_security(payload, github_event)]
    return [_github(payload, github_event) if github_event else _other(payload)]


def summary(events: Sequence[WebhookEvent]) -> WebhookEvent:
    """Return the one event that stands for several of one request, the gravest first."""
    first, *others = sorted(events, key=lambda event: -GRAVITY[event.severity])
    if not others:
        return first
    body = "\n\n".join(f"{event.title}\n{event.body}".strip() for event in (first, *others))
    return WebhookEvent(f"{first.title[:100]} (and {len(others)} more)", body, first.severity)


def in_own_words(payload: Any, events: Sequence[WebhookEvent]) -> WebhookEvent | None:
    """Return alerts under the title and message that Grafana's user has chosen, if it gives any."""
    title, message = first_text(payload, "title"), first_text(payload, "message")
    if not (items(payload, "alerts") and events[0].key and (title or message)):
        return None
    whole = summary(events)
    if title and all(event.resolved for event in events) and "resolved" not in title.lower():
        title = f"Resolved: {title}"
    if message and len(items(payload, "alerts")) > 1:  # The message covers old alerts too.
        message = "\n".join([*(event.title for event in events), "", message])
    return replace(whole, title=title or whole.title, body=message or whole.body)


def _severity(word: str, default: Severity) -> Severity:
    """A word that is not known to be harmless deserves attention."""
    return _SEVERITIES.get(word.lower(), "alert") if word else default


def _alertmanager(alert: dict[str, Any]) -> WebhookEvent:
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
    return WebhookEvent(
        title=("Resolved: " if resolved else "") + (f"{name}: {about}" if about else name),
        body="\n".join(filter(None, lines)),
        severity="info" if resolved else _severity(first_text(labels, "severity"), "alert"),
        key=first_text(alert, "fingerprint") or json.dumps(labels, sort_keys=True),
        state="resolved" if resolved else f"firing {first_text(alert, 'startsAt')}",
        resolved=resolved,
    )


def _uptime_kuma(payload: dict[str, Any]) -> WebhookEvent:
    states = {"0": "down", "1": "up", "2": "pending", "3": "in maintenance"}
    state = states.get(first_text(payload, "heartbeat.status"), "changed")
    name = first_text(payload, "monitor.name") or "A monitor"
    return WebhookEvent(
        title=f"{name} is {state}",
        body=first_text(payload, "heartbeat.msg", "msg"),
        severity="alert" if state == "down" else "info",
        key=first_text(payload, "monitor.id") or name,
        state=state,
    )


def _github(payload: Any, event: str) -> WebhookEvent:
    subject = next(filter(None, (dig(payload, key) for key in _GITHUB_SUBJECTS)), None)
    result = first_text(subject, "conclusion") or first_text(
        payload, "deployment_status.state", "state"
    )
    action = result or first_text(payload, "action", "ref").removeprefix("refs/heads/")
    about = first_text(subject, "title", "name", "tag_name")
    lines = (
        *(first_text(commit, "message").partition("\n")[0] for commit in items(payload, "commits")),
        first_text(payload, "comment.body", "review.body", "zen"),
        first_text(payload, "sender.login"),
        first_text(payload, "comment.html_url", "compare") or first_text(subject, "html_url"),
    )
    return WebhookEvent(
        title=_github_title(payload, event, action, about),
        body="\n".join(filter(None, lines)),
        severity="alert" if result in _GITHUB_FAILURES else "info",
    )


def _github_security(payload: Any, event: str) -> WebhookEvent:
    alert, action = dig(payload, "alert") or dig(payload, event), first_text(payload, "action")
    about = first_text(
        alert,
        *("security_advisory.summary", "rule.description", "summary", "external_identifier"),
        *("secret_type_display_name", "secret_type"),
    )
    grade = first_text(
        alert,
        *("security_advisory.severity", "security_vulnerability.severity", "severity"),
        *("rule.security_severity_level", "rule.severity"),
    )
    facts = {
        "Severity": grade,
        "Package": first_text(alert, "dependency.package.name", "affected_package_name"),
        "File": first_text(alert, "dependency.manifest_path", "most_recent_instance.location.path"),
        "Fixed in": first_text(
            alert, "security_vulnerability.first_patched_version.identifier", "fixed_in"
        ),
        "See": first_text(alert, "html_url", "external_reference", "ghsa_id"),
    }
    ungraded: Severity = "critical" if event == "secret_scanning_alert" else "alert"
    return WebhookEvent(
        title=_github_title(payload, event, action, about),
        body="\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact),
        severity="info" if action in _GITHUB_CALM else _severity(grade, ungraded),
    )


def _github_title(payload: Any, event: str, action: str, about: str) -> str:
    place = first_text(payload, "repository.full_name", "organization.login")
    words = " ".join(filter(None, (place, event.replace("_", " "), action)))
    return f"{words}: {about}" if about else words


def _other(payload: Any) -> WebhookEvent:
    """A Slack-style body, apprise's `json://`, or anything else."""
    title = first_text(payload, "title", "subject", "summary")
    said = first_text(payload, "message", "body", "content", "msg", "description")
    texts = dict.fromkeys(filter(None, (said, *slack.texts_in(payload))))
    body = "\n\n".join(texts) or text_of(payload)
    # apprise gives the severity as `type`, where most others name a kind of event.
    states = (first_text(payload, key).lower() for key in ("type", "state", "status"))
    troubled = slack.is_alarming(payload) or any(state in _TROUBLE for state in states)
    severity = _severity(first_text(payload, "severity", "level"), "alert" if troubled else "info")
    whole = fenced(json.dumps(payload, ensure_ascii=False)) if payload and not body else ""
    return WebhookEvent(title or body, body or whole, severity)
