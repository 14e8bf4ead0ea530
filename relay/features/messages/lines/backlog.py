"""Queued lines, as the post queue posts them."""

from collections.abc import Sequence

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.lines import layout, posts
from relay.features.messages.lines.layout import LINE
from relay.features.messages.sending import departures
from relay.protocol.states import Event
from relay.protocol.text import LINE_LIMIT, units
from relay.protocol.times import HOUR, MINUTE
from relay.runtime import Runtime
from relay.telegram.post import Post, SentPost
from relay.telegram.post_queue import Batch, Kind, QueuedPost, QueueHead


class _Backlog(Kind):
    def compose(self, rt: Runtime, head: QueueHead) -> Batch:
        """Word the next step of the oldest line, or join many if they would take over a minute."""
        if len(head.waiting) * head.interval > MINUTE and (joined := _join(rt, head.waiting)):
            return joined
        first = head.waiting[0]
        steps = layout.steps(rt, store.find(rt, first.subject))
        step = min(first.step, len(steps) - 1)
        return Batch(steps[step](), [first], more=step + 1 < len(steps))

    def accepted(self, rt: Runtime, batch: Batch, sent: SentPost) -> None:
        for entry in batch.entries:
            with store.editing(rt, entry.subject) as message:
                if entry.step < len(message.files):
                    message.files[entry.step].file_id = sent.file_id
                if entry.step + 1 == len(message.files):
                    departures.depart(rt, message)
                if not batch.more:
                    message.accept(rt.now())
        posts.report_moved_chat(rt, batch.entries[0].place.route(rt.settings))

    def refused(self, rt: Runtime, entries: Sequence[QueuedPost], error: RelayError) -> None:
        """Report a refused line. A refused file also fails its message."""
        for entry in entries:
            with store.editing(rt, entry.subject) as message:
                to, once = message.recipient, None
                if entry.step < len(message.files):
                    departures.mark_failed(rt, message, Event.REFUSED, str(error))
                    title = rt.tr(
                        "A file for {device} was refused, so {id} failed", device=to, id=message.id
                    )
                else:
                    message.note_error(f"its line was not posted: {error}")
                    title = rt.tr(
                        "Queued lines to {device} are refused; the messages still travel", device=to
                    )
                    once = f"refused:{to}:{rt.now() // HOUR}"
            rt.alert(title, str(error), source="relay:messages", once=once)


def _join(rt: Runtime, waiting: Sequence[QueuedPost]) -> Batch | None:
    """Put the first lines into one post, as many as fit and are one plain text each."""
    joined, room = list[Post](), LINE_LIMIT + 1
    for entry in waiting:
        steps = layout.steps(rt, store.find(rt, entry.subject))
        if len(steps) > 1:
            break
        post = steps[0]()
        room -= units(post.text) + 1
        if room < 0 or post.entities or post.reply_to:
            break
        joined.append(post)
    text, silent = "\n".join(post.text for post in joined), all(post.silent for post in joined)
    return Batch(Post(text, silent=silent), waiting[: len(joined)]) if joined[1:] else None


# More than one post can hold, and more than a minute's worth. The queue itself has no bound.
BACKLOG = _Backlog(LINE.name, LINE.priority, part="queued lines", lookahead=500)
