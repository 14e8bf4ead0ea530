"""An order with all that has come of it, from what is stored here and what its device has told."""

from datetime import datetime

from relay.faces.web import markdown
from relay.features.agents.api import Trail, trail_of
from relay.features.messages import api as messages
from relay.features.messages.api import FileView, HistoryEntry, Message, MessageRow, RunView
from relay.features.page import rows
from relay.operations.models import Result
from relay.runtime import Runtime

# A longer text is not rendered, which each change would repeat, and is cut for another device.
LONGEST_TEXT = 50_000
_MOST_TOLD = 200_000


class Entry(MessageRow):
    """A message with its whole text, unless it `is_cut`."""

    is_markdown: bool = False
    is_cut: bool = False
    html: str | None = None
    quoted: str | None = None
    files: list[FileView] = []
    runs: list[RunView] = []
    trail: Trail | None = None


class Conversation(Result):
    """The first entry is the one that was opened.

    A follow-up goes to `worker`, in the thread of the 명령 `first`.
    """

    entries: list[Entry]
    re: str | None = None
    deadline: datetime | None = None
    history: list[HistoryEntry] = []
    worker: str | None = None
    first: str | None = None


def stored(rt: Runtime, message: Message) -> Conversation:
    found = messages.page_conversation(rt, message)
    last_order = next((each for each in reversed(found) if each.by_owner and each.is_order), None)
    worker, first = messages.follow_up_target(rt, last_order or message) or (None, None)
    shown = messages.view(rt, message)
    return Conversation(
        entries=[_entry(rt, *each) for each in zip(found, rows.of(rt, found), strict=True)],
        re=message.re,
        deadline=shown.deadline if message.is_open else None,
        history=shown.history,
        worker=worker and str(worker),
        first=first,
    )


def for_a_peer(rt: Runtime, message: Message) -> Conversation:
    """The order and the latest entries get the room for their texts first."""
    told, room = stored(rt, message), _MOST_TOLD
    for entry in (told.entries[0], *reversed(told.entries[1:])):
        kept = entry.text[: max(200, min(room, LONGEST_TEXT))]
        entry.text, entry.is_cut, room = kept, kept != entry.text, room - len(kept)
        entry.quoted = entry.quoted and entry.quoted[:1000]
    return told


def told_by(device: str, body: str) -> Conversation:
    told = Conversation.model_validate_json(body)
    for entry in told.entries:
        entry.on = device
        for file in entry.files:
            file.on = device
    return told


def of_row(row: MessageRow) -> Conversation:
    """Return what a list shows of an order, for want of more."""
    entry = Entry(**dict(row), is_cut=row.text.endswith("…"))
    return Conversation(entries=[entry], worker=row.worker, first=row.id)


def complete(own: Conversation, told: Conversation) -> None:
    """Add what only the other device has: some of the entries, their files and their steps."""
    entries = {each.id: each for each in own.entries}
    for theirs in told.entries:
        ours = entries.setdefault(theirs.id, theirs)
        if not any(file.is_kept for file in ours.files):
            ours.files = theirs.files
        is_later = theirs.trail and theirs.trail.at > (ours.trail.at if ours.trail else 0)
        if is_later and theirs.attempt == ours.attempt:
            ours.trail = theirs.trail
    first, *later = entries.values()
    own.entries = [first, *sorted(later, key=lambda each: each.created_at)]


def render(conversation: Conversation) -> None:
    """No HTML is ever taken from another device."""
    for entry in conversation.entries:
        is_rendered = entry.is_markdown and len(entry.text) <= LONGEST_TEXT
        entry.html = markdown.render(entry.text) if is_rendered else None


def _entry(rt: Runtime, message: Message, row: MessageRow) -> Entry:
    return Entry(
        **dict(row) | {"text": message.text},
        is_markdown=messages.is_markdown(message),
        quoted=message.quoted,
        files=messages.page_files(rt, message),
        runs=messages.view(rt, message).runs if message.earlier_runs else [],
        trail=trail_of(rt, message.id) if message.is_order and message.taken_at else None,
    )
