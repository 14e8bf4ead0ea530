"""An item of work, and the report that finishes it."""

import re
import textwrap
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from relay.errors import RelayError
from relay.features.board import rules
from relay.features.board.document import Document
from relay.protocol.text import units

ANYONE = "any"
LEAD = "lead"
OUTCOMES = ("succeeded", "failed")

_HEADING = re.compile(r"^[ \t]*##[ \t]*(Result|Learned)[ \t]*$", re.MULTILINE | re.IGNORECASE)


class ItemState(StrEnum):
    """The folder that holds an item. It overrides whatever the file says."""

    OPEN = "open"
    CLAIMED = "claimed"
    DONE = "done"
    ARCHIVED = "archive"


@dataclass(frozen=True)
class Item:
    """An item as it was read. Its id is its file's name."""

    path: Path
    state: ItemState
    document: Document

    def __getitem__(self, key: str) -> str:
        """Return a value of the front matter, its default, or the empty string."""
        defaults = {"kind": "task", "from": LEAD, "to": ANYONE, "thread": self.id, "round": "1"}
        return self.document.fields.get(key) or defaults.get(key, "")

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def depends(self) -> list[str]:
        return split_ids(self["depends"])

    @property
    def worker(self) -> str:
        """The name by which its addressee claims it."""
        return worker_name(self["to"])

    @property
    def holder(self) -> str:
        """Who has claimed it: an agent's address if relay did that, or else a worker's name."""
        name = self["claimed_by"]
        return self["holder"] if worker_name(self["holder"]) == name else name

    @property
    def is_addressed(self) -> bool:
        return "/" in self["to"]

    @property
    def is_for_a_role(self) -> bool:
        return self["to"] == ANYONE and bool(self["role"])

    @property
    def is_review(self) -> bool:
        return self["kind"] == "review" or self["role"].lower() == "reviewer"

    @property
    def age_order(self) -> tuple[str, str]:
        """An id holds its time only to the minute, so it cannot give the order alone."""
        return self["created"], self.id

    @property
    def round(self) -> int:
        return int(self["round"]) if re.fullmatch(r"[0-9]{1,9}", self["round"]) else 1

    @property
    def finished(self) -> bool:
        return self.state in (ItemState.DONE, ItemState.ARCHIVED)

    @property
    def standing(self) -> str:
        """Say where the item is, to end a sentence that begins with `it is`."""
        if self.state is ItemState.CLAIMED:
            return f"claimed by {self['claimed_by'] or 'an unknown worker'}"
        return f"done ({self['outcome'] or 'no outcome'})" if self.finished else "open"

    @property
    def flaw(self) -> str | None:
        """Say what a hand or another tool's crash has left wrong in a file that can be read."""
        if self["id"] != self.id:
            return "its id line differs from its name. Make them the same"
        if not self["title"]:
            return "it has no title line. Add one"
        if self.state is ItemState.CLAIMED and not self["claimed_by"]:
            return "it has no claimed_by line. Release it"
        if self.finished and self["outcome"] not in OUTCOMES:
            return "it has no outcome. Add the line `outcome: succeeded` or `outcome: failed`"
        return None

    @property
    def learned(self) -> list[str]:
        """The Learned lines. Only the last heading counts, since an Ask may quote one."""
        *earlier, last = _HEADING.split(self.document.body)
        return _lines(last) if earlier and earlier[-1].lower() == "learned" else []

    @property
    def result(self) -> str:
        """The Result as the item holds it. Here too, the last heading counts."""
        _, *rest = _HEADING.split(self.document.body)
        sections = {name.lower(): text for name, text in zip(rest[::2], rest[1::2], strict=True)}
        return sections.get("result", "").strip()

    def event(self, state: str, detail: str) -> str:
        """Return the log's entry for a change of state."""
        return f"{self['kind']} {self.id} | round {self.round} | state {state} | {detail}"


@dataclass(frozen=True)
class WorkerReport:
    """What a worker hands in."""

    result: str
    learned: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `## Result` and `## Learned`. What comes before any heading is the Result."""
        first, *rest = _HEADING.split(rules.checked_text(text, "the Result"))
        sections: dict[str, list[str]] = {"result": [first], "learned": []}
        for heading, section in zip(rest[::2], rest[1::2], strict=True):
            sections[heading.lower()].append(section)
        learned = _lines("\n".join(sections["learned"]))
        if len(learned) > rules.MAX_LEARNED:
            raise RelayError(
                f"Learned has {len(learned)} lines (max {rules.MAX_LEARNED}). "
                "Keep what the next worker needs most, and move the rest to the Result."
            )
        result = "\n\n".join(textwrap.dedent(part).strip("\n") for part in sections["result"])
        return cls(rules.checked_text(result, "the Result"), tuple(learned))

    @classmethod
    def of_reply(cls, text: str) -> Self:
        """Read an agent's reply. Nobody is there to correct it, so all of a bad one is kept."""
        text = text.replace("\0", "\ufffd")
        try:
            return cls.parse(text)
        except RelayError:
            return cls(_HEADING.sub(r"\1:", rules.unix_lines(text)).strip(), ())

    @property
    def overflows(self) -> bool:
        """Whether the Result belongs in an artifact."""
        return units(self.result) > rules.MAX_RESULT

    def sections(self, item_id: str) -> str:
        """Return what the report adds to its item's body."""
        result = self.result
        if self.overflows:
            start = result.encode("utf-16-le")[: 2 * rules.RESULT_PREVIEW]
            # An emoji that lies across the cut is left out whole.
            result = f"{start.decode('utf-16-le', 'ignore')}…\n\n{artifact_pointer(item_id)}"
        return "\n\n".join(("## Result", result, "## Learned", "\n".join(self.learned)))


def worker_name(to: str) -> str:
    """Return the name under which a worker claims. Of DEVICE/AGENT, that is the agent's."""
    device, _, agent = to.partition("/")
    return agent if rules.is_plain(agent) else device


def artifact_pointer(item_id: str) -> str:
    """Return the line by which an item refers to its whole Result."""
    return f"전체: artifacts/{item_id}.md"


def split_ids(text: str) -> list[str]:
    """Read ids that are joined by commas."""
    return [part.strip() for part in text.split(",") if part.strip()]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
