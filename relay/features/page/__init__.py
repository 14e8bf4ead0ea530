"""The live page, which shows and steers all the work."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.page import about, files, machinery, news, operations, orders, routes, store

FEATURE = Feature(
    __name__,
    commands={"Watching": ("commands:web",)},
    operations=lambda: [operations, about, orders, files, machinery],
    routes=lambda: routes.routes,
    envelopes=lambda: news.HANDLERS,
    tasks=lambda: news.TASKS,
    before_stop=lambda: news.tell_last,
    after_restore=lambda: news.tell_afresh,
    prune=lambda: [store.prune],
    page_tables=["heard"],
)
