"""Logging what a webhook says. An alert is pushed when it begins and when it ends."""

from dataclasses import dataclass
from typing import Any

from relay.features.notifications.api import (
    NotificationDraft,
    StateChange,
    mended,
    record_notifications,
)
from relay.features.producers import store
from relay.features.producers.webhooks import WebhookEvent, in_own_words, summary
from relay.runtime import Runtime


@dataclass(frozen=True)
class Webhook:
    source: str
    topic: str | None
    payload: Any
    events: list[WebhookEvent]


def record(rt: Runtime, webhooks: list[Webhook]) -> list[list[str]]:
    """Log webhooks, inside a transaction, and return the ids of each one's notifications."""
    return [[new.id for new in record_notifications(rt, _drafts(rt, each))] for each in webhooks]


def _drafts(rt: Runtime, webhook: Webhook) -> list[NotificationDraft]:
    news = [
        event
        for event in webhook.events
        if event.key is None or store.change_state(rt, webhook.source, event.key, event.state)
    ]
    if not news:
        return [_draft(webhook, webhook.events, push_channels=[])]
    if in_own_words(webhook.payload, news):
        return [_draft(webhook, news)]
    groups = ([event for event in news if event.resolved is ended] for ended in (True, False))
    return [_draft(webhook, events) for events in groups if events]


def _draft(webhook: Webhook, events: list[WebhookEvent], **fields: Any) -> NotificationDraft:
    event = in_own_words(webhook.payload, events) or summary(events)
    return mended(
        NotificationDraft if events[0].key is None else StateChange,
        title=event.title or f"A webhook from {webhook.source}",
        body=event.body,
        severity=event.severity,
        topic=webhook.topic,
        source=webhook.source,
        metadata=webhook.payload,
        **fields,
    )
