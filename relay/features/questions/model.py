"""A question, and the life that it can have.

The device where a question was asked, its origin, decides how it ends. Each peer keeps a copy, to
list on its page or show in its chat. It relays the owner's answer, and is then told the outcome.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field

from relay.features.questions import ways
from relay.protocol.ids import ID_PATTERN
from relay.protocol.language import phrase
from relay.protocol.lazy import LazyModel
from relay.protocol.text import composed

YES, NO = phrase("Yes"), phrase("No")
ALLOW, ALLOW_ALL, DENY = phrase("Allow"), phrase("Allow all like this"), phrase("Deny")
RUN, DROP = phrase("Run"), phrase("Drop")
ALWAYS, ONCE, REFUSE = phrase("Always allow"), phrase("Allow once"), phrase("Refuse")
# The chat shows these in the owner's language. Everywhere else they are English.
OWN_CHOICES = (
    (YES, NO),
    (ALLOW, DENY),
    (ALLOW, DENY, ALLOW_ALL),
    (RUN, DROP),
    (ALWAYS, ONCE, REFUSE),
)
_PLAIN_YES = {"yes", "y", "yeah", "yep", "yup", "ok", "okay", "sure"}
_PLAIN_YES |= {"네", "네네", "넵", "넹", "예", "옙", "응", "ㅇㅇ"}
_PLAIN_YES |= {"그래", "그래요", "좋아", "좋아요"}
MOST_CHOICES = 20
LONGEST_CHOICE = 200
LONGEST_TEXT = 200_000

Moment = Annotated[float, Field(ge=0, le=1e11)]


class QuestionState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"
    ABANDONED = "abandoned"
    # Only of a copy: its answer is on the way to the origin.
    RELAYED = "relayed"
    # Only of a card in the chat: the question stays open, and is shown elsewhere.
    MOVED = "moved"


FINAL = frozenset(map(QuestionState, ("answered", "expired", "withdrawn", "abandoned")))
TRANSITIONS: dict[QuestionState, frozenset[QuestionState]] = {
    QuestionState.OPEN: FINAL | {QuestionState.RELAYED},
    QuestionState.RELAYED: FINAL,
    **dict.fromkeys((*FINAL, QuestionState.MOVED), frozenset()),
}


class Resolution(LazyModel):
    """`chosen` means that `answer` is one of the question's choices, and not just words."""

    model_config = ConfigDict(frozen=True)

    state: QuestionState = QuestionState.OPEN
    answer: str | None = None
    chosen: bool = False

    def is_choice(self, label: str) -> bool:
        return self.state is QuestionState.ANSWERED and self.chosen and self.answer == label

    def then(self, later: Self) -> Self | None:
        """Return `later` if it may follow this, and None if it is late or repeated."""
        return later if later.state in TRANSITIONS[self.state] else None


class Rule(LazyModel):
    """All that `Allow all like this` would allow, for the rest of one conversation."""

    model_config = ConfigDict(frozen=True)

    # Calls, in the program's own notation, such as `Bash(npm test *)`.
    calls: tuple[str, ...] = ()
    # Files that it may then change in any way.
    files: tuple[str, ...] = ()
    # Folders that the agent may then work in, as it does in its own.
    folders: tuple[str, ...] = ()
    # Every change to the files in its folders.
    edits: bool = False


class Section(LazyModel):
    """One part of a call, which the chat shows as what it is."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["command", "edit", "file", "plan", "fields"]
    path: str = ""
    text: str


class Call(LazyModel):
    """What an approval's `text` and `detail` say, in the parts from which the chat words it."""

    model_config = ConfigDict(frozen=True)

    tool: str
    folder: str
    # None if they are too long for the chat, which then shows `detail` as a file.
    sections: tuple[Section, ...] | None = None
    rule: Rule | None = None
    is_masked: bool = False


class Question(LazyModel):
    """What is asked. `detail` is shown whole and verbatim, before any button."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(pattern=ID_PATTERN)
    asker: str = Field(max_length=200)
    text: str
    detail: str | None = None
    choices: tuple[str, ...] = Field((), max_length=MOST_CHOICES)
    # Whether words such as "ok" or 네 pick Yes. Not where Yes gives an agent a permission.
    takes_plain_yes: bool = False
    is_approval: bool = False
    call: Call | None = None
    # The order that it belongs to. If the owner gave that in the chat, it is asked there.
    order: str | None = Field(None, pattern=ID_PATTERN)
    may_go_to_group: bool = False
    asked_at: Moment
    deadline: Moment

    def read(self, words: str, *, has_buttons: bool = False) -> Resolution:
        """Turn typed words into an answer. An approval with buttons is allowed only by a tap."""
        choice = next((each for each in self.choices if folded(each) == folded(words)), None)
        if self.takes_plain_yes and folded(words).rstrip(".!~") in _PLAIN_YES:
            choice = YES
        if choice is None or (has_buttons and self.is_approval):
            return Resolution(state=QuestionState.ANSWERED, answer=words.strip())
        return Resolution(state=QuestionState.ANSWERED, answer=choice, chosen=True)


@dataclass(frozen=True)
class QuestionRecord:
    """A question as this device holds it. The columns of its table explain the fields."""

    question: Question
    origin: str | None = None
    outcome: Resolution = field(default_factory=Resolution)
    way: str | None = None
    card: str | None = None
    take_by: float | None = None
    tried: tuple[str, ...] = ()
    listed_on: tuple[str, ...] = ()
    problem: str | None = None
    kept_until: float = 0

    @property
    def id(self) -> str:
        return self.question.id

    @property
    def holders(self) -> list[str]:
        """The peers that may have a copy."""
        return sorted({*self.listed_on, *filter(None, map(ways.peer_of, self.tried))})

    @property
    def is_open(self) -> bool:
        return self.outcome.state is QuestionState.OPEN


def folded(words: str) -> str:
    return composed(words).casefold()
