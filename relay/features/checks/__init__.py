"""Watching: wrapped commands, checks that expect a ping, and devices that must stay on."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.checks import chat, operations, settings, watcher

FEATURE = Feature(
    __name__,
    settings=lambda: settings.CheckSections,
    commands={"Watching": ("commands:run", "commands:ping", "commands:checks")},
    operations=lambda: [operations],
    envelopes=lambda: watcher.HANDLERS,
    tasks=lambda: watcher.TASKS,
    chat=lambda: chat.CHAT,
    status=lambda: operations.status,
    page_tables=["checks"],
)
