"""Agents' file inboxes."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.inbox import chat, delivery, operations, retention, settings, watcher

FEATURE = Feature(
    __name__,
    settings=lambda: settings.InboxSections,
    commands={"Shared work": ("commands:inbox",)},
    operations=lambda: [operations],
    chat=lambda: chat.CHAT,
    envelopes=lambda: delivery.HANDLERS,
    tasks=lambda: watcher.TASKS,
    prune=lambda: [retention.prune],
)
