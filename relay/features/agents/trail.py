"""What an agent has been doing, as its program tells it: steps, words and a to-do list."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from relay.features.agents.events import Planned, Spoke, Stepped
from relay.protocol.text import clipped, excerpt

MOST_STEPS, MOST_TODOS, MOST_FILES = 30, 20, 100
_LONGEST_STEP, _LONGEST_WORDS = 200, 1000
Progress = Stepped | Spoke | Planned


@dataclass(frozen=True)
class Trail:
    """`steps` are the latest of `count`. `at` is when it last grew."""

    began: float = 0
    at: float = 0
    steps: tuple[Stepped, ...] = ()
    count: int = 0
    words: str = ""
    plan: Planned = Planned()  # noqa: RUF009 (it is frozen)
    files: tuple[str, ...] = ()

    def __deepcopy__(self, _: object) -> Self:
        """Nothing in it can change, and copying its steps would double the cost of an event."""
        return self

    def after(self, event: Progress, now: float) -> Self:
        match event:
            case Stepped(files=changed):
                files = tuple(dict.fromkeys(self.files + changed))[:MOST_FILES]
                steps = (*self.steps, replace(event, files=()))[-MOST_STEPS:]
                return replace(self, at=now, steps=steps, count=self.count + 1, files=files)
            case Spoke(words):
                return replace(self, at=now, words=words or self.words)
            case Planned():
                return replace(self, at=now, plan=event)


def fit_to_keep(event: Progress, mask: Callable[[str], str]) -> Progress:
    """Mask an event's text, and only then cut it."""

    def short(text: str) -> str:
        return excerpt(mask(text), _LONGEST_STEP)

    match event:
        case Stepped(doing, what, files):
            return Stepped(doing, short(what), tuple(map(mask, files[:MOST_FILES])))
        case Spoke(words):
            return Spoke(clipped(mask(words).strip(), _LONGEST_WORDS))
        case Planned(todos):
            return Planned(tuple(replace(t, text=short(t.text)) for t in todos[:MOST_TODOS]))
