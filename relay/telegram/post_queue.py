"""The post queue: the posts that wait, and Telegram's ids for those that have left.

Every post is about something: a `subject` of some `Kind`, such as one message's line. That is how
a reply, a tap or a later edit finds its way. Nothing here touches the network; `courier` does.
"""

import base64
import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, NamedTuple

from relay.errors import RelayError
from relay.protocol.pacing import Bucket
from relay.settings.routing import Route
from relay.telegram.limiter import PRIVATE_SECONDS, Limiter, Priority, new_budget
from relay.telegram.post import Place, Post, SentPost, Upload

if TYPE_CHECKING:
    from relay.runtime import Runtime

__all__ = ["Batch", "Kind", "Priority", "QueueHead"]

EDIT_SECONDS = 30.0
MOST_REACTIONS = 50
_ABOUT = "kind = ? AND subject = ?"
_UNSENT = f"FROM posts WHERE {_ABOUT} AND action = 'send' AND place = ifnull(?, place)"


class QueuedPost(NamedTuple):
    """A waiting row. `step` counts the requests that it has had, if it takes several."""

    position: int
    subject: str
    step: int
    action: str
    content: str | None
    place: Place


class Queue(NamedTuple):
    """The entries of one kind and priority that wait for one place. `first` is the oldest's."""

    priority: Priority
    first: int
    kind: str
    place: Place
    due: float


class QueueHead(NamedTuple):
    """What waits in a queue, oldest first, and how many posts may go now and at what interval."""

    waiting: Sequence[QueuedPost]
    allowed: int
    interval: float


class Batch(NamedTuple):
    """One post, and the entries that it finishes, unless they have `more` steps.

    It is remembered as being `about` their subjects, unless it names others.
    """

    post: Post
    entries: Sequence[QueuedPost]
    more: bool = False
    about: Sequence[str] | None = None


class Posted(NamedTuple):
    place: Place
    number: int
    at: float


@dataclass(frozen=True)
class Kind:
    """What some posts are about.

    `part` is the line of `relay status` that shows their trouble. `compose` is shown all the
    entries that wait, or only the oldest `lookahead` of them.
    """

    name: str
    priority: Priority
    part: str = "chat answers"
    lookahead: int | None = None

    def compose(self, rt: "Runtime", head: QueueHead) -> Batch:
        """Word the next post, for entries that were added with none. RelayError refuses one."""
        raise NotImplementedError

    def accepted(self, rt: "Runtime", batch: Batch, sent: SentPost) -> None:
        """Telegram has the post. This runs in the commit, less any entries withdrawn meanwhile."""

    def refused(self, rt: "Runtime", entries: Sequence[QueuedPost], error: RelayError) -> None:
        """These will never be posted. This runs in the commit that drops them."""


def add(
    rt: "Runtime",
    kind: Kind,
    subject: str,
    place: Place,
    *posts: Post,
    priority: Priority | None = None,
) -> None:
    """Queue posts, in order. If one is refused, so are the rest. With none, the kind composes."""
    with rt.db.transaction():
        for content in map(_stored, posts) if posts else [None]:
            _insert(rt, kind, subject, place, priority or kind.priority, "send", content)


def add_all(rt: "Runtime", kind: Kind, subjects: Iterable[str], place: Place) -> None:
    """Queue many entries for the kind to compose, inside a transaction."""
    shared = kind.name, str(place), int(kind.priority)
    rows = [(subject, *shared) for subject in subjects]
    rt.db.insert_all("posts", "subject, kind, place, priority", rows)


def edit(rt: "Runtime", kind: Kind, subject: str, post: Post, *, soon: bool = False) -> None:
    """Change the newest post about a subject: at most twice a minute, unless `soon`.

    A kind whose posts are no more urgent than edits stays behind all others even then, unless it
    takes the place of an edit that was more urgent.
    """
    about = kind.name, subject
    with rt.db.transaction():
        if rt.db.execute(
            "UPDATE posts SET content = ? WHERE position ="
            f" (SELECT max(position) FROM posts WHERE {_ABOUT} AND action != 'react')"
            " AND action = 'send'",
            (_stored(post), *about),
        ):
            return
        sql = f"DELETE FROM posts WHERE {_ABOUT} AND action = 'edit' RETURNING priority"
        replaced = [Priority(row["priority"]) for row in rt.db.all(sql, about)]
        for last in posted(rt, kind, subject)[-1:]:
            age = rt.now() - last.at  # Well below zero, if the clock has been set back.
            wait = 0 if age < -PRIVATE_SECONDS else EDIT_SECONDS - max(0, age)
            hurried = Priority.EDIT if kind.priority is Priority.EDIT else Priority.ANSWER
            priority, due = (hurried, 0) if soon else (Priority.EDIT, time.time() + wait)
            priority = min([priority, *replaced]) if soon else priority
            _insert(rt, kind, subject, last.place, priority, "edit", _stored(post), due)


def react(rt: "Runtime", kind: Kind, subject: str, emoji: str, *, soon: bool = False) -> None:
    """React to a subject's newest message, in the chat where this device first had one."""
    about = kind.name, subject
    first = next((str(each.place) for each in posted(rt, kind, subject)), None)
    if (place := first or rt.db.value(f"SELECT place {_UNSENT}", (*about, None))) is None:
        return
    with rt.db.transaction():
        rt.db.execute(f"DELETE FROM posts WHERE {_ABOUT} AND action = 'react'", about)
        priority = Priority.PUSH if soon else Priority.REACTION
        _insert(rt, kind, subject, Place.parse(place), priority, "react", emoji)
        # A busy chat has no room for reactions, and hours of stale ones must not pile up.
        rt.db.execute(
            "DELETE FROM posts WHERE position IN (SELECT position FROM posts WHERE place = ? AND"
            " kind = ? AND priority = ? AND due = 0 ORDER BY position DESC LIMIT -1 OFFSET ?)",
            (place, kind.name, int(Priority.REACTION), MOST_REACTIONS),
        )


def withdraw(rt: "Runtime", kind: Kind, subject: str, place: Place | None = None) -> bool:
    """Drop the posts about a subject that have not left, and return whether there were any."""
    return rt.db.execute(f"DELETE {_UNSENT}", (kind.name, subject, place and str(place))) > 0


def demote(rt: "Runtime", kind: Kind, subject: str, priority: Priority) -> None:
    """Let the posts about a subject that have not left wait for more urgent ones."""
    sql = f"UPDATE posts SET priority = ? WHERE position IN (SELECT position {_UNSENT})"
    rt.db.execute(sql, (int(priority), kind.name, subject, None))


def is_waiting(rt: "Runtime", kind: Kind, subject: str, place: Place | None = None) -> bool:
    return bool(rt.db.value(f"SELECT 1 {_UNSENT}", (kind.name, subject, place and str(place))))


def has(rt: "Runtime", kind: Kind, subject: str) -> bool:
    """Whether a post about a subject waits or has left."""
    return is_waiting(rt, kind, subject) or bool(posted(rt, kind, subject))


def is_due(rt: "Runtime", kind: Kind, subject: str, place: Place) -> bool:
    """Whether a post about a subject waits, or an edit of it that is wanted soon."""
    sql = f"SELECT 1 FROM posts WHERE {_ABOUT} AND place = ? AND due = 0 AND action != 'react'"
    return bool(rt.db.value(sql, (kind.name, subject, str(place))))


def holds_more_than(rt: "Runtime", number: int, kind: Kind, place: Place) -> bool:
    sql = "SELECT 1 FROM posts WHERE place = ? AND kind = ? LIMIT 1 OFFSET ?"
    return bool(rt.db.value(sql, (str(place), kind.name, number)))


def remember(
    rt: "Runtime", kind: Kind, subjects: Iterable[str], place: Place, sent: SentPost
) -> None:
    """Record what a message in the chat is about, or that it has just been edited."""
    row = {"bot": sent.bot_id, "chat": sent.chat_id, "number": sent.number, "kind": kind.name}
    for subject in subjects:
        more = {"subject": subject, "place": str(place), "at": rt.now()}
        rt.db.insert("posted", row | more, on_conflict="REPLACE")


def posted(rt: "Runtime", kind: Kind, subject: str) -> list[Posted]:
    """Return the messages that are about a subject, oldest first."""
    sql = f"SELECT place, number, at FROM posted WHERE {_ABOUT} ORDER BY at, number"
    rows = rt.db.all(sql, (kind.name, subject))
    return [Posted(Place.parse(row["place"]), row["number"], row["at"]) for row in rows]


def about(rt: "Runtime", sent: SentPost) -> list[tuple[str, str]]:
    """Return the kind's name and the subject of all that a message in the chat is about."""
    sql = "SELECT kind, subject FROM posted WHERE bot = ? AND chat = ? AND number = ?"
    return [(row["kind"], row["subject"]) for row in rt.db.all(sql, sent[:3])]


def disown(rt: "Runtime", kind: Kind, subject: str) -> None:
    """Record that no message in the chat is about a subject any longer."""
    for table in ("posted", "posts"):
        rt.db.execute(f"DELETE FROM {table} WHERE {_ABOUT}", (kind.name, subject))


def forget(rt: "Runtime", before: float) -> None:
    rt.db.execute("DELETE FROM posted WHERE at < ?", (before,))


def budget(rt: "Runtime", route: Route) -> Bucket:
    """Return the budget of a chat's cards and mailbox, in monotonic time. The daemon keeps it."""
    return rt.shared(("budget", route.bot.id, route.chat_id), new_budget)


# The rest serves the courier.


def queues(rt: "Runtime") -> list[Queue]:
    """Return every queue, the most urgent first."""
    rows = rt.db.all(
        "SELECT priority, min(position) AS first, kind, place, due FROM posts"
        " GROUP BY place, kind, priority, due ORDER BY priority, first"
    )
    return [
        Queue(Priority(priority), first, kind, Place.parse(place), due)
        for priority, first, kind, place, due in map(dict.values, rows)
    ]


def entries(rt: "Runtime", queue: Queue, most: int | None) -> list[QueuedPost]:
    """Return a queue's first entry if it has its content, or else the `most` oldest without."""
    select = "SELECT position, subject, step, action, content FROM posts WHERE"
    rows = rt.db.all(f"{select} position = ? AND content NOT NULL", (queue.first,)) or rt.db.all(
        f"{select} place = ? AND kind = ? AND priority = ? AND due = 0 AND content IS NULL"
        " ORDER BY position LIMIT ifnull(?, -1)",
        (str(queue.place), queue.kind, int(queue.priority), most),
    )
    return [QueuedPost._make([*row.values(), queue.place]) for row in rows]


def finish(rt: "Runtime", done: Sequence[QueuedPost], *, more: bool = False) -> list[QueuedPost]:
    """Drop entries, or count their step. Return those not withdrawn, with their latest content."""
    rows = rt.db.all(
        f"{'UPDATE posts SET step = step + 1' if more else 'DELETE FROM posts'}"
        " WHERE position IN (SELECT value FROM json_each(?)) RETURNING position, content",
        (json.dumps([entry.position for entry in done]),),
    )
    now = {row["position"]: row["content"] for row in rows}
    return [each._replace(content=now[each.position]) for each in done if each.position in now]


def newest_number(rt: "Runtime", route: Route, kind: str, subject: str) -> int | None:
    sql = f"SELECT max(number) FROM posted WHERE +bot = ? AND chat = ? AND {_ABOUT}"
    number: int | None = rt.db.value(sql, (route.bot.id, route.chat_id, kind, subject))
    return number


def last_posted_at(rt: "Runtime", route: Route) -> float:
    sql = "SELECT at FROM posted WHERE bot = ? AND chat = ? ORDER BY number DESC LIMIT 1"
    return rt.db.value(sql, (route.bot.id, route.chat_id)) or 0


def limiter(rt: "Runtime", route: Route) -> Limiter:
    key = route.bot.id, rt.poster.current(route).chat_id
    row = rt.db.one("SELECT * FROM limiters WHERE bot = ? AND chat = ?", key)
    # A clock that was set back must not silence the chat until it has caught up.
    is_sound = row and row["noted"] <= time.time() + PRIVATE_SECONDS
    return Limiter(**row) if row and is_sound else Limiter(*key)


def save(rt: "Runtime", changed: Limiter) -> None:
    rt.db.insert("limiters", asdict(changed), on_conflict="REPLACE")


def post_in(content: str) -> Post:
    fields = json.loads(content)
    if file := fields.get("file"):
        fields["file"] = Upload(file["name"], base64.b64decode(file["data"]))
    return Post(**fields)


def _stored(post: Post) -> str:
    return json.dumps(asdict(post), default=lambda data: base64.b64encode(data).decode())


def _insert(
    rt: "Runtime",
    kind: Kind,
    subject: str,
    place: Place,
    priority: Priority,
    action: str,
    content: str | None,
    due: float = 0,
) -> None:
    row = {"kind": kind.name, "subject": subject, "place": str(place), "priority": int(priority)}
    rt.db.insert("posts", row | {"action": action, "content": content, "due": due})
