"""The notification log on the page."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from relay.faces.web import markdown
from relay.features.notifications import operations, store, wording
from relay.features.notifications.model import Notification
from relay.operations.context import Context
from relay.operations.dispatch import parse
from relay.operations.models import Result
from relay.operations.registry import operation
from relay.runtime import Runtime

PAGE_SIZE = 50
MOST_TOPICS = 500
# The page hides what is past the first few lines. Rendering far more than that keeps the cut,
# which may fall inside a table or a bold phrase, out of sight.
_SHOWN_CHARACTERS, _SHOWN_LINES, _RENDERED_CHARACTERS = 700, 12, 4000


class LogView(Result):
    """`more` says that it stops short of the oldest that is wanted, and `rest` by how many."""

    notifications: list[dict[str, Any]]
    more: bool
    rest: int


class Whole(Result):
    html: str
    raw: str
    # As text, because a browser would round a long number.
    metadata: str | None


@operation("page.notifications", read_only=True, page=True)
def older(context: Context, request: operations.RecentRequest) -> LogView:
    return _listing(context.rt, operations.log_filter(context.rt, request))


@operation("page.notification", read_only=True, page=True)
def whole(context: Context, request: operations.GetRequest) -> Whole:
    found = operations.notification_get(context, request)
    metadata = json.dumps(found.metadata, ensure_ascii=False, indent=2)
    return Whole(
        html=markdown.render(found.body or ""),
        raw=found.body or "",
        metadata=None if found.metadata is None else metadata,
    )


def filter_of(rt: Runtime, query: Mapping[str, Any]) -> store.Filter:
    return operations.log_filter(rt, parse(operations.RecentRequest, query))


def choices(rt: Runtime) -> dict[str, list[str]]:
    """Return the `channels` and the `topics` by which the page can filter the log."""
    subscribed = {key for _, key, _ in store.subscriptions(rt.db, None, None)}
    channels = subscribed | set(store.page_channels(rt.db))
    topics = {topic.name for topic in store.topics(rt.db)}
    return {
        "channels": sorted(key for key in channels if key.startswith("web:")),
        "topics": sorted(topics.union(store.logged_topics(rt.db, MOST_TOPICS))),
    }


def _listing(rt: Runtime, wanted: store.Filter) -> LogView:
    if position := store.position_of(rt.db, wanted.search or ""):
        is_within = wanted.after < position < (wanted.before or position + 1)
        return LogView(
            notifications=[_brief(store.at(rt.db, position))] * is_within, more=False, rest=0
        )
    found = store.newest(rt.db, wanted, PAGE_SIZE)
    rest = store.count_older(rt.db, wanted, found[-1]) if len(found) == PAGE_SIZE else 0
    return LogView(notifications=[*map(_brief, found)], more=rest > 0, rest=rest)


def _brief(notification: Notification) -> dict[str, Any]:
    body = (notification.body or "").rstrip()
    return notification.model_dump(mode="json", exclude={"body", "metadata"}) | {
        "html": markdown.render(body[:_RENDERED_CHARACTERS]),
        "cut": len(body) > _SHOWN_CHARACTERS or body.count("\n") >= _SHOWN_LINES,
        "has_metadata": notification.metadata is not None,
        "names": notification.names,
        "mute": wording.mute_request(notification),
    }


def news(rt: Runtime, wanted: store.Filter, cursor: int | None) -> dict[str, Any]:
    """Return what was logged after `cursor`. With `reset`, it replaces the client's list."""
    last = store.last_position(rt.db)
    wanted = replace(wanted, before=last + 1)
    is_known = cursor is not None and cursor <= last  # A cursor past the end is another database's.
    newer = _listing(rt, replace(wanted, after=cursor or 0)) if is_known else None
    page = _listing(rt, wanted) if newer is None or newer.more else newer
    return page.model_dump(mode="json") | {"cursor": last, "reset": page is not newer}
