"""The notification log, and what the page's frame needs to know."""

import json
from typing import Any

from relay.features.notifications import operations as notify
from relay.features.notifications import store
from relay.features.notifications.channels import Channels
from relay.features.notifications.model import Notification
from relay.features.page import markdown
from relay.operations.context import Context
from relay.operations.models import Nothing, Result
from relay.operations.registry import operation
from relay.runtime import Runtime

PAGE_SIZE = 50
MOST_TOPICS = 500
# The page hides what is past the first few lines. Rendering far more than that keeps the cut,
# which may fall inside a table or a bold phrase, out of sight.
_SHOWN_CHARACTERS, _SHOWN_LINES, _RENDERED_CHARACTERS = 700, 12, 4000


class About(Result):
    """A `…_home` is the other device that keeps that part."""

    device: str | None
    emoji: str | None
    notify_home: str | None
    board_home: str | None
    channels: list[str]
    topics: list[str]


class Listing(Result):
    """`more` says that it stops short of the oldest that is wanted, and `rest` by how many."""

    notifications: list[dict[str, Any]]
    more: bool
    rest: int


class Whole(Result):
    html: str
    raw: str
    # As text, because a browser would round a long number.
    metadata: str | None


@operation("page.about", read_only=True, page=True)
def about(context: Context, request: Nothing) -> About:
    rt, settings = context.rt, context.rt.settings
    subscribed = {key for _, key, _ in store.subscriptions(rt.db, None, None)}
    channels = subscribed | set(store.page_channels(rt.db))
    topics = {topic.name for topic in store.topics(rt.db)}
    board = settings.board.home and settings.device_named(settings.board.home, "board", "home")
    return About(
        device=settings.here,
        emoji=settings.here and settings.table.find(settings.here).emoji,
        notify_home=Channels.of(settings).home,
        board_home=None if board == settings.here else board,
        channels=sorted(key for key in channels if key.startswith("web:")),
        topics=sorted(topics.union(store.logged_topics(rt.db, MOST_TOPICS))),
    )


@operation("page.notifications", read_only=True, page=True)
def older(context: Context, request: notify.RecentRequest) -> Listing:
    return listing(context.rt, notify.log_filter(context.rt, request))


@operation("page.notification", read_only=True, page=True)
def whole(context: Context, request: notify.GetRequest) -> Whole:
    found = notify.notification_get(context, request)
    metadata = json.dumps(found.metadata, ensure_ascii=False, indent=2)
    return Whole(
        html=markdown.render(found.body or ""),
        raw=found.body or "",
        metadata=None if found.metadata is None else metadata,
    )


def listing(rt: Runtime, wanted: store.Filter) -> Listing:
    found = store.newest(rt.db, wanted, PAGE_SIZE)
    rest = store.count_older(rt.db, wanted, found[-1]) if len(found) == PAGE_SIZE else 0
    return Listing(notifications=[*map(_brief, found)], more=rest > 0, rest=rest)


def _brief(notification: Notification) -> dict[str, Any]:
    body = (notification.body or "").rstrip()
    return notification.model_dump(mode="json", exclude={"body", "metadata"}) | {
        "html": markdown.render(body[:_RENDERED_CHARACTERS]),
        "cut": len(body) > _SHOWN_CHARACTERS or body.count("\n") >= _SHOWN_LINES,
        "has_metadata": notification.metadata is not None,
    }
