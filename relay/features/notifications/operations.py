"""The notification log, topics and subscriptions."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Annotated

from pydantic import Field, StringConstraints

from relay.errors import RelayError, did_you_mean
from relay.features.notifications import mutes, publication, store
from relay.features.notifications.channels import FORMS, Channels
from relay.features.notifications.mail.ingest import Ingested, ingest
from relay.features.notifications.mail.model import Mail
from relay.features.notifications.model import (
    Label,
    Mute,
    Name,
    Notification,
    NotificationDraft,
    Topic,
)
from relay.features.notifications.publication import Created
from relay.features.notifications.routing import Logged
from relay.features.notifications.search import fold
from relay.features.notifications.settings import NotificationSections
from relay.operations.context import Context, Face
from relay.operations.dispatch import call
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import Endpoint, operation
from relay.operations.steps import Blocking, Commit, Steps
from relay.protocol.language import phrase
from relay.protocol.times import DAY, LONGEST, MINUTE, moment, parse_duration, span
from relay.runtime import Runtime, Severity

COUNTED_DAYS = 30
HOME_TOPICS_LAST = 5 * MINUTE
HOME_TOPICS_WAIT = 15.0
_HOME_TOPICS = "notifications.home_topics"

# Creating and ingesting run where they are asked, so they never need the home to be awake.
_here = partial(operation, remote=True, command="notify")
_at_home = partial(
    operation,
    remote=True,
    command="notify",
    home=lambda settings, _: NotificationSections.of(settings).notify.home,
)

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
ChannelKey = Annotated[Name, Field(description=f"One of {FORMS}.")]


class CreateRequest(NotificationDraft, Request):
    """A notification to log and push."""

    model_config = Request.model_config


@_here(
    "notify.notification_create",
    tool="notification_create",
    http=Endpoint("POST", "/api/notifications/create", for_producers=True),
    blocks=False,
)
def notification_create(context: Context, request: CreateRequest) -> Steps[Created]:
    """Tell the owner that something happened, and keep it in a permanent log.

    Use it for facts that need no answer; to ask something, send a message. Look at topic_list
    first and use a topic that fits, or none: this never creates one.
    """
    rt = context.rt
    logged: Logged = yield Commit(rt, publication.record_keyed, (request, context.key))
    if context.face in (Face.OWN, Face.MCP):
        yield Blocking(partial(_note_author, context, logged.position))
    push = partial(publication.push, rt, logged)
    receipt: Created = (yield Blocking(push)) if logged.needs_pushing else push()
    return receipt


def _note_author(context: Context, position: int) -> None:
    """So that the owner's reply finds the agent. The notification stands even if this fails."""
    with suppress(RelayError):
        if (author := context.address()).agent:
            store.note_author(context.rt.db, position, str(author))


class RecentRequest(Request):
    topic: Label | None = Field(None, description="Only this topic, spelled exactly.")
    source: Label | None = Field(None, description="Only this source, spelled exactly.")
    severity: Severity | None = Field(None, description="Only this severity.")
    limit: int = Field(10, ge=1, description="How many. More than 100 gives 100.")
    since: Label | None = Field(None, description="An age such as 2h or 7d, or an ISO 8601 time.")
    search: Label | None = Field(
        None, description="Words that must all be in the title, body, topic or source, in any case."
    )
    channel: Label | None = Field(None, description="Only what this web:NAME channel was sent.")
    before: Label | None = Field(None, description="For the next page: the last `next_before`.")


class Recent(Result):
    notifications: list[Notification]
    next_before: str | None = Field(None, description="Set if there are older ones.")


@_at_home(
    "notify.notification_recent",
    read_only=True,
    tool="notification_recent",
    http=Endpoint("GET", "/api/notifications/recent"),
)
def notification_recent(context: Context, request: RecentRequest) -> Recent:
    """Read the notification log, newest first.

    Use it to see what has happened, or whether something was already reported.
    """
    rt, limit = context.rt, min(request.limit, 100)
    found = store.newest(rt.db, log_filter(rt, request), limit + 1)
    more = len(found) > limit
    return Recent(notifications=found[:limit], next_before=found[limit - 1].id if more else None)


class GetRequest(Request):
    id: Name = Field(description="The notification's whole id.")


@_at_home("notify.notification_get", read_only=True, page=True)
def notification_get(context: Context, request: GetRequest) -> Notification:
    """Read one notification."""
    db = context.rt.db
    return store.at(db, store.position_named(db, request.id, "id"))


def log_filter(rt: Runtime, request: RecentRequest) -> store.Filter:
    """Turn a request's words into times and positions."""
    if request.channel and not request.channel.startswith("web:"):
        raise RelayError("channel: only a web:NAME channel keeps a list.", field="channel")
    return store.Filter(
        topic=request.topic,
        source=request.source,
        severity=request.severity,
        channel=request.channel,
        search=request.search,
        since=_time_of(rt, request.since) if request.since else None,
        before=store.position_named(rt.db, request.before, "before") if request.before else None,
    )


def _time_of(rt: Runtime, text: str) -> float:
    with suppress(RelayError):
        return rt.now() - parse_duration(text)
    try:
        when = datetime.fromisoformat(text)
        return when.replace(tzinfo=when.tzinfo or rt.settings.zone).timestamp()
    except (ValueError, OverflowError):
        raise RelayError(
            "since: write an age of up to 365d, such as 2h, or a time such as 2026-03-01T09:00.",
            field="since",
        ) from None


class UnsubscribeRequest(Request):
    topic: Name = Field(description="The topic's name, kept as typed.")
    channel_key: ChannelKey


class SubscribeRequest(UnsubscribeRequest):
    description: Text = Field(
        "", description="What belongs in a new topic. Producers and the mail classifier go by it."
    )


class Subscribed(Result):
    ok: bool = True
    created_topic: bool = Field(alias="createdTopic")
    warning: str | None = Field(None, exclude_if=lambda warning: warning is None)


@_at_home("notify.channel_subscribe", tool="channel_subscribe", page=True)
def channel_subscribe(context: Context, request: SubscribeRequest) -> Subscribed:
    """Send a topic's future notifications to a channel, creating the topic if it is new.

    Look at topic_list first, and reuse a topic that fits.
    """
    rt, key, warnings = context.rt, request.channel_key, []
    try:
        key = Channels.of(rt.settings).find(key).key
    except RelayError as error:
        if not all(key.partition(":")):
            raise RelayError(f"channel_key: {error}", field="channel_key") from None
        warnings.append(f"{key} will be skipped for now: {error}")
    created = store.subscribe(rt.db, request.topic, key, request.description, rt.now())
    if similar := store.lookalikes(rt.db, request.topic):
        warnings.append(
            f"{request.topic!r} differs from the topic {similar[0]!r} only by case, spacing or "
            "punctuation. If you meant that one, unsubscribe from this one."
        )
    return Subscribed(created_topic=created, warning=" ".join(warnings) or None)


class Unsubscribed(Result):
    ok: bool = True
    deleted_orphan_topic: bool
    warning: str | None = Field(None, exclude_if=lambda warning: warning is None)


@_at_home("notify.channel_unsubscribe", tool="channel_unsubscribe", destructive=True, page=True)
def channel_unsubscribe(context: Context, request: UnsubscribeRequest) -> Unsubscribed:
    """Stop sending a topic to a channel. A topic goes with its last subscriber; its log stays."""
    rt, key = context.rt, request.channel_key
    if key not in store.subscribers(rt.db, request.topic):
        key = _canonical(rt, key)
    removed, deleted = store.unsubscribe(rt.db, request.topic, key)
    warning = None if removed else f"{key} was not subscribed to {request.topic!r}."
    return Unsubscribed(deleted_orphan_topic=deleted, warning=warning)


def _canonical(rt: Runtime, key: str) -> str:
    try:
        return Channels.of(rt.settings).find(key).key
    except RelayError:
        return key


class SubscriptionsRequest(Request):
    channel_key: Label | None = Field(None, description="Only this channel's.")
    topic: Label | None = Field(None, description="Only this topic's.")


class Subscription(Result):
    topic: str
    channel_key: str
    created_at: datetime


class Subscriptions(Result):
    subscriptions: list[Subscription]


@_at_home(
    "notify.channel_subscriptions_list",
    read_only=True,
    tool="channel_subscriptions_list",
    page=True,
)
def channel_subscriptions_list(context: Context, request: SubscriptionsRequest) -> Subscriptions:
    """List which channel gets which topic."""
    rt = context.rt
    channel = _canonical(rt, request.channel_key) if request.channel_key else None
    found = store.subscriptions(rt.db, request.topic or None, channel)
    return Subscriptions(
        subscriptions=[
            Subscription(topic=topic, channel_key=key, created_at=moment(round(at)))
            for topic, key, at in found
        ]
    )


class TopicsRequest(Request):
    filter: Label = Field("", description="Text in the name or the description, in any case.")


class Topics(Result):
    topics: list[Topic]


@_at_home("notify.topic_list", read_only=True, tool="topic_list", page=True)
def topic_list(context: Context, request: TopicsRequest) -> Topics:
    """List the topics that someone subscribes to, with what belongs in each.

    Use it before notification_create or channel_subscribe.
    """
    wanted = fold(request.filter)
    return Topics(
        topics=[
            topic
            for topic in store.topics(context.rt.db)
            if wanted in fold(f"{topic.name}\n{topic.description}")
        ]
    )


class TopicRequest(Request):
    name: Name = Field(description="The topic's exact name.")


class TopicDetail(Result):
    name: str
    description: str
    subscribers: list[str]
    count_30d: int = Field(description="Its notifications in the last 30 days.")


@_at_home("notify.topic_get", read_only=True, tool="topic_get")
def topic_get(context: Context, request: TopicRequest) -> TopicDetail:
    """Show one topic: its description, its subscribers, and how busy it has been."""
    rt, name = context.rt, request.name
    known = {topic.name: topic for topic in store.topics(rt.db)}
    if name not in known:
        similar = store.lookalikes(rt.db, name)
        hint = f" Did you mean {similar[0]}?" if similar else did_you_mean(name, known)
        raise RelayError(
            f"there is no topic {name!r}.{hint} `relay notify topics` lists them.", field="name"
        )
    return TopicDetail(
        name=name,
        description=known[name].description,
        subscribers=store.subscribers(rt.db, name),
        count_30d=store.count_since(rt.db, name, rt.now() - COUNTED_DAYS * DAY),
    )


class UnmuteRequest(Request):
    name: Name = Field(description="A topic, a source or a title, spelled exactly.")


class MuteRequest(UnmuteRequest):
    seconds: float = Field(gt=0, le=LONGEST, description="For how long.")
    at_least: bool = Field(False, description="Leave a mute that lasts longer as it is.")


class MuteView(Result):
    name: str
    until: datetime
    held: int = Field(description="The pushes that it has held on this device.")

    @classmethod
    def of(cls, mute: Mute) -> "MuteView":
        return cls(name=mute.name, until=moment(round(mute.until)), held=mute.held)


class Mutes(Result):
    mutes: list[MuteView]


@_here("notify.mute", chat=True, page=True)
def mute(context: Context, request: MuteRequest) -> MuteView:
    """Hold the pushes of a topic or a source for a while, on every device. They are logged."""
    rt, name = context.rt, request.name
    filters = store.Filter(topic=name), store.Filter(source=name)
    if not (request.at_least or any(store.newest(rt.db, each, 1) for each in filters)):
        context.warn(
            phrase("nothing logged here has the topic or the source {name!r} yet.", name=name)
        )
    for longer in (m for m in store.mutes(rt.db, rt.now() + request.seconds) if m.name == name):
        if request.at_least:
            return MuteView.of(longer)
        left = span(longer.until - rt.now())
        context.warn(
            phrase(
                "this shortens the mute of {name!r}, which had {time} left.", name=name, time=left
            )
        )
    return MuteView.of(mutes.set_mute(rt, name, request.seconds))


@_here("notify.unmute", chat=True, page=True)
def unmute(context: Context, request: UnmuteRequest) -> MuteView:
    """End a mute. What it has held stays in the log, and is not pushed."""
    rt = context.rt
    known = {each.name: each for each in store.mutes(rt.db, rt.now())}
    if request.name not in known:
        hint = did_you_mean(request.name, known) or phrase(
            " `relay notify mutes` lists those that are."
        )
        raise RelayError(
            phrase("{name!r} is not muted.{hint}", name=request.name, hint=hint), field="name"
        )
    ended = mutes.set_mute(rt, request.name, 0)
    return MuteView.of(known[request.name].model_copy(update={"until": ended.set_at}))


@_here("notify.mutes", read_only=True, page=True)
def list_mutes(context: Context, request: Nothing) -> Mutes:
    """List the mutes that are in force."""
    return Mutes(mutes=[MuteView.of(each) for each in store.mutes(context.rt.db, context.rt.now())])


class MailRequest(Mail, Request):
    """A mail to classify. Other fields are ignored, so that none can cost a mail."""

    model_config = Request.model_config | {"extra": "ignore"}


@_here(
    "notify.mail_ingest",
    tool="mail_ingest",
    http=Endpoint("POST", "/api/mail/ingest", for_producers=True),
)
def mail_ingest(context: Context, request: MailRequest) -> Ingested:
    """Sort a mail into the existing topics, and log it. The same mail again changes nothing."""
    return ingest(context.rt, request, lambda: topics_for_mail(context), context.key)


def topics_for_mail(context: Context) -> list[Topic]:
    """Return this device's topics, or the home's as they were last seen."""
    rt = context.rt
    home = Channels.of(rt.settings).home
    if home is None:
        return store.topics(rt.db)
    seen = rt.db.recall(_HOME_TOPICS, {"at": 0, "topics": []})
    if abs(rt.now() - seen["at"]) > HOME_TOPICS_LAST:
        try:
            asked = call(
                topic_list, Context(rt), TopicsRequest(), on=home, timeout=HOME_TOPICS_WAIT
            )
            seen = asked.model_dump()
        except RelayError:
            context.warn(f"{home} did not answer, so its topics are those that were last seen.")
        rt.db.remember(_HOME_TOPICS, seen | {"at": rt.now()})
    return Topics.model_validate(seen).topics
