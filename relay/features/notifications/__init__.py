"""The notification log, its topics and its channels."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.notifications import (
        chat,
        mutes,
        operations,
        page,
        publication,
        routing,
        settings,
        store,
        tasks,
    )

FEATURE = Feature(
    __name__,
    settings=lambda: settings.NotificationSections,
    commands={"Watching": ("commands:notify",)},
    operations=lambda: [operations, page],
    chat=lambda: chat.CHAT,
    envelopes=lambda: {**routing.HANDLERS, **mutes.HANDLERS},
    tasks=lambda: [*tasks.TASKS, *mutes.TASKS],
    status=lambda: mutes.status,
    prune=lambda: [store.prune],
    alert=lambda: publication.raise_alert,
    page_tables=["mutes", "subscriptions"],
)
