"""What an agent's program tells relay, and what relay asks of it, in words that suit any program.

An adapter turns its program's dialect into these events, and these requests into its calls.
"""

from dataclasses import dataclass
from enum import Enum, auto

# The prefix of the ids of a program's scheduled wake-ups, among its background work.
SCHEDULE = "schedule:"


@dataclass(frozen=True)
class Joined:
    """A conversation began: in a new program, or in place of one that was cleared."""


@dataclass(frozen=True)
class Left:
    """The program has ended."""


class Source(Enum):
    """Where a prompt came from."""

    RELAY = auto()
    KEYBOARD = auto()
    # Work in the background has ended, or a time that the agent set has come.
    BACKGROUND = auto()
    # The program goes on by itself, after a usage limit.
    RESET = auto()


@dataclass(frozen=True)
class Prompted:
    """A prompt began a turn, or entered the one that was running.

    `subjects` is the id of relay's message, or the ids of the background work that woke the agent.
    """

    turn: str
    source: Source
    subjects: tuple[str, ...] = ()


class Ending(Enum):
    FINISHED = auto()
    INTERRUPTED = auto()
    FAILED = auto()
    LIMITED = auto()


@dataclass(frozen=True)
class Ended:
    """A turn is over. `words` are the agent's last, or the program's on a failure.

    `background` is all the work that is still running or scheduled, whichever turn began it.
    """

    turn: str
    ending: Ending
    words: str = ""
    background: frozenset[str] = frozenset()
    # Whether the end of that work will begin a turn.
    wakes: bool = False


@dataclass(frozen=True)
class Blocked:
    """It waits for a person. With a `question`, relay puts that to the owner's phone too."""

    key: str
    # What it waits for, if the program says.
    what: str = ""
    question: str | None = None


@dataclass(frozen=True)
class Unblocked:
    """The waits whose keys start with this one are over."""

    key: str = ""


@dataclass(frozen=True)
class Declined:
    """The model has not seen this offer, and never will. With no `why`, it may be repeated now."""

    offer: str
    why: str = ""
    # The agent runs tools unasked, so its program takes a colleague's words only by consent.
    needs_consent: bool = False


@dataclass(frozen=True)
class Unconfirmed:
    """Nobody can say whether the model has seen this offer."""

    offer: str


@dataclass(frozen=True)
class Halted:
    """A `Halt` has been carried out."""

    message_id: str
    background: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Trouble:
    """Why relay cannot drive the program, and what its user can do. None says that it can again."""

    problem: str | None


Event = (
    Joined
    | Left
    | Prompted
    | Ended
    | Blocked
    | Unblocked
    | Declined
    | Unconfirmed
    | Halted
    | Trouble
)


@dataclass(frozen=True)
class Prompt:
    """Begin a turn. The answer is `Prompted`, or `Declined` with this `offer`."""

    offer: str
    message_id: str
    text: str
    # The words are the owner's, so the model is to read them as its user's.
    as_user: bool
    # They may reach even an agent that runs tools unasked.
    has_consent: bool


@dataclass(frozen=True)
class Interrupt:
    """End this turn. The answer is `Ended`."""

    turn: str


@dataclass(frozen=True)
class Halt:
    """See that nothing more comes of a message that is in no turn. The answer is `Halted`.

    Its prompt must not begin, and its background work must end. If it `was_limited`, the program
    must not go on with it at the reset.
    """

    message_id: str
    background: frozenset[str] = frozenset()
    was_limited: bool = False
    # What the model is to read with its next prompt, if it has seen the message.
    note: str = ""


Request = Prompt | Interrupt | Halt
