"""Jobs that run at set times: other features', the daily clean-up, and the user's own."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.jobs import chat, operations, scheduler, settings, store

FEATURE = Feature(
    __name__,
    settings=lambda: settings.JobSections,
    commands={"Watching": ("commands:jobs",)},
    operations=lambda: [operations],
    chat=lambda: chat.CHAT,
    tasks=lambda: scheduler.TASKS,
    after_restore=lambda: store.forget_missed_slots,
    prune=lambda: [store.prune],
    page_tables=["job_runs"],
)
