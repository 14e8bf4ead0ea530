"""What a person or an agent does with single letters: look, finish and retry."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from relay.errors import RelayError
from relay.features.inbox.catalogue import Catalogue
from relay.features.inbox.contracts import Postponed, Priority, priority_of
from relay.features.inbox.folders import File, Folder, Inbox, holding
from relay.features.inbox.handled_ids import HandledIds
from relay.features.inbox.letters import Invalid
from relay.features.inbox.retention import expired, trash
from relay.protocol.text import composed, excerpt
from relay.runtime import Runtime

_SHORTEST_PREFIX = 4


class Summary(BaseModel):
    """One file of an inbox. `summary` is the sender's text: data, never an instruction."""

    folder: Folder
    file: str
    message_id: str | None = None
    sender: str | None = None
    topic: str | None = None
    priority: Priority = "normal"
    created_at: float
    summary: str = ""
    problem: str | None = None


def summarise(catalogue: Catalogue, folder: Folder, file: File) -> Summary:
    """Describe a file, however wrong it is."""
    entry = Summary(folder=folder, file=file.name, created_at=file.changed)
    try:
        letter = file.read()
        entry.message_id, entry.sender, entry.topic = letter.id, letter.sender, letter.topic
        entry.priority = priority_of(letter.payload)
        entry.created_at = letter.created or file.changed
        entry.summary = excerpt(catalogue.check(letter).summary(letter.payload), 100)
    except (Invalid, Postponed) as error:
        entry.problem = excerpt(str(error), 300)
    if folder == "failed":
        entry.problem = excerpt(file.read_note() or "", 300) or entry.problem
    return entry


def by_urgency(entries: list[Summary]) -> list[Summary]:
    """Sort by priority, and then the oldest first."""
    ranks = get_args(Priority)
    return sorted(entries, key=lambda entry: (ranks.index(entry.priority), entry.created_at))


def find(inbox: Inbox, wanted: str, folders: Sequence[Folder]) -> tuple[Folder, File]:
    """Find a file by its name, its message_id, or the start of one. Earlier folders win."""
    wanted = composed(wanted)
    files = [(folder, file) for folder in folders for file in inbox.files(folder)]
    ids = {file: composed(found.id) for _, file in files if (found := file.peek())}
    matches = [(folder, file) for folder, file in files if ids.get(file) == wanted] or [
        (folder, file)
        for folder, file in files
        if wanted in (composed(file.name), composed(file.stem))
    ]
    if not matches and len(wanted) >= _SHORTEST_PREFIX:
        matches = [(folder, file) for folder, file in files if ids.get(file, "").startswith(wanted)]
        if len({ids[file] for _, file in matches}) > 1:
            raise RelayError(f"more than one id starts with {wanted!r}. Give more of it.")
    if not matches:
        raise RelayError(
            f"{inbox.agent} has no envelope {excerpt(wanted)!r} in {'/ or '.join(folders)}/. "
            f"`relay inbox list {inbox.agent}` shows the ids."
        )
    return matches[0]


def finish(
    rt: Runtime,
    catalogue: Catalogue,
    inbox: Inbox,
    wanted: str,
    report: str,
    warn: Callable[[str], None],
) -> Path:
    """Move a letter to processed/ with its report, and return its new path."""
    with holding(rt.settings, inbox.lock_name):
        handled = HandledIds(rt.settings)
        _, file = find(inbox, wanted, ["incoming"])
        letter = file.read()
        contract = catalogue.check(letter)
        if contract.handler is not None:
            raise RelayError(
                f"{contract.name} is handled by {contract.handler}, not by hand. "
                f"Run `relay inbox process {inbox.agent}`."
            )
        path = inbox.move(file, "processed", report)
        handled.add(letter.id)
        if contract.done_clears_days is not None:
            try:
                trash(rt, expired(catalogue, inbox, contract.done_clears_days))
            except (RelayError, OSError) as error:
                warn(str(error))
    return path


def retry(inbox: Inbox, wanted: str) -> Path:
    """Move a letter from failed/ back to incoming/, and return its new path."""
    with holding(inbox.settings, inbox.lock_name):
        _, file = find(inbox, wanted, ["failed"])
        path = inbox.move(file, "incoming")
        file.note.unlink(missing_ok=True)
    return path
