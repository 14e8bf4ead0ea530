"""What a notification is, the limits on its parts, and which ones fold into a repeat."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AwareDatetime, Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from relay.protocol.lazy import LazyModel
from relay.protocol.text import excerpt, is_blank
from relay.protocol.times import MINUTE, moment
from relay.runtime import Severity

LONGEST_TITLE = 120
LONGEST_NAME = 200
LARGEST_BODY = 256 << 10
DEEPEST_METADATA = 32

GRAVITY: dict[Severity, int] = {"info": 0, "alert": 1, "critical": 2}

_LINE_BREAK = re.compile(r"[\n\r\v\f\x85\u2028\u2029]")
FOLD_WINDOW = 10 * MINUTE


def _one_line(text: str) -> str:
    if _LINE_BREAK.search(text):
        raise ValueError("it must be one line")
    return text


def _visible(text: str) -> str:
    if is_blank(text):
        raise ValueError("it is empty; give it some text")
    return text


def _fits(text: str) -> str:
    if len(text.encode()) > LARGEST_BODY:
        raise ValueError("it is over 256 KiB; send less")
    return text


def check_metadata_depth(value: Any) -> Any:
    level = [value]
    for _ in range(DEEPEST_METADATA + 1):
        nested = (item for item in level if isinstance(item, dict | list))
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
        if not level:
            return value
    raise ValueError(f"it is nested over {DEEPEST_METADATA} deep; flatten it")


def _storable(value: Any) -> Any:
    check_metadata_depth(value)
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False).encode().decode()
    except (TypeError, ValueError):
        raise ValueError("it must be plain JSON in UTF-8, with no NaN or Infinity") from None
    _fits(text)
    return value


def _trimmed_line(longest: int) -> tuple[StringConstraints, AfterValidator]:
    return StringConstraints(strip_whitespace=True, max_length=longest), AfterValidator(_one_line)


Title = Annotated[str, *_trimmed_line(LONGEST_TITLE), AfterValidator(_visible)]
Label = Annotated[str, *_trimmed_line(LONGEST_NAME)]
Name = Annotated[Label, AfterValidator(_visible)]
Body = Annotated[str, StringConstraints(max_length=LARGEST_BODY), AfterValidator(_fits)]
Metadata = Annotated[Any, AfterValidator(_storable)]


class NotificationDraft(LazyModel):
    """What a producer says."""

    title: Title = Field(description="One line of at most 120 characters.")
    body: Body | None = Field(None, description="Markdown, up to 256 KiB. A push shows 800 chars.")
    topic: Label | None = Field(None, description="An existing topic, whose subscribers get it.")
    severity: Severity = Field("info", description="Only critical makes a sound in quiet hours.")
    source: Label | None = Field(None, description="Who says so, such as cron:backup.")
    metadata: Metadata = Field(None, description="Any JSON. It is stored and never pushed.")
    push_channels: list[Name] | None = Field(
        None,
        max_length=32,
        description="Channel keys that replace all routing, telegram:private included.",
    )


class StateChange(NotificationDraft):
    """A change of state, such as down or up again. It is never folded into an earlier push."""


def mended(
    kind: type[NotificationDraft] = NotificationDraft,
    /,
    *,
    title: str,
    body: str | None = None,
    topic: str | None = None,
    source: str | None = None,
    metadata: Any = None,
    **fields: Any,
) -> NotificationDraft:
    """Make a draft of any text, by cutting and mending it. `metadata` is JSON of any size."""
    title = excerpt(_cut(title).strip().partition("\n")[0], LONGEST_TITLE)
    draft = kind(
        title="(untitled)" if is_blank(title) else title,
        body=body and _cut(body),
        topic=topic and excerpt(_cut(topic), LONGEST_NAME),
        source=source and excerpt(_cut(source), LONGEST_NAME),
        **fields,
    )
    draft.metadata = metadata
    return draft


def _cut(text: str) -> str:
    return text.encode(errors="replace")[:LARGEST_BODY].decode(errors="ignore")


class Notification(LazyModel):
    """An entry of the log. `device` is where it was created."""

    id: str
    created_at: Annotated[AwareDatetime, Field(ge=moment(0), le=moment(1e11))]
    severity: Severity
    title: str
    body: str | None = None
    topic: str | None = None
    source: str | None = None
    metadata: Any = None
    device: str | None = None
    position: SkipJsonSchema[int] = Field(0, exclude=True)

    @property
    def names(self) -> tuple[str | None, ...]:
        """Those under which it can be muted."""
        return self.topic, self.source, self.title


class Topic(LazyModel):
    """A category that consumers have asked for."""

    name: str
    description: str
    subscriber_count: int = 0


class Mute(LazyModel):
    """It holds the pushes whose topic, source or title is `name`. It is an envelope's body too."""

    name: Name
    until: float = Field(ge=0, le=1e11)
    set_at: float = Field(ge=0, le=1e11)
    held: int = 0

    def covers(self, notification: Notification) -> bool:
        return self.name in notification.names


@dataclass
class Fold:
    """The repeats of a notification that one post stands for, with their count."""

    channel: str
    source: str
    title: str
    severity: Severity
    began_at: float
    first: int
    latest: int
    count: int = 1
    shown: int = 1
    listed: str | None = None
    total: int = 1

    @classmethod
    def begin(cls, channel: str, new: Notification, now: float) -> Self:
        at = new.position
        return cls(channel, new.source or "", new.title, new.severity, now, first=at, latest=at)

    def takes(self, new: Notification, now: float) -> bool:
        """Count a repeat, unless it is late or more severe, and so needs a new push."""
        if (
            abs(now - self.began_at) >= FOLD_WINDOW
            or GRAVITY[new.severity] > GRAVITY[self.severity]
        ):
            return False
        self.count, self.latest = self.count + 1, new.position
        return True
