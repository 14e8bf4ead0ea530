"""What an agent's program tells relay, and what relay asks of it, in words that suit any program.

An adapter turns its program's dialect into these events, and these requests into its calls.
"""

from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import Literal

# The prefix of the ids of a program's scheduled wake-ups, among its background work.
SCHEDULE = "schedule:"


@dataclass(frozen=True)
class Joined:
    """A conversation began: in a new program, or in place of one that was cleared.

    If it has kept the id of the cleared one, `copy` is the conversation that now holds the past.
    """

    copy: str | None = None


class Leaving(Enum):
    QUIT = auto()  # by its user's own command, or by relay's
    CLOSED = auto()  # by a signal, as when its terminal is closed or the machine shuts down
    VANISHED = auto()  # with no word: it crashed, or was killed


@dataclass(frozen=True)
class Left:
    """The program has ended."""

    how: Leaving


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
    # Trying again would not help: a refused login, or a bad request.
    FAILED = auto()
    # The model's service is overloaded, or out of reach.
    UNAVAILABLE = auto()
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
    # After a usage limit: when it lifts, and whether the program then goes on by itself.
    resets_at: float | None = None
    continues: bool = False


@dataclass(frozen=True)
class WaitCancelled:
    """The person at the keyboard has told the program not to go on when its usage limit lifts."""


class Doing(StrEnum):
    RUN = "run"
    EDIT = "edit"
    READ = "read"
    SEARCH = "search"
    DELEGATE = "delegate"
    USE = "use"  # any other tool


@dataclass(frozen=True)
class Stepped:
    """It has begun a tool call. `what` is the command, path, pattern or tool, for a person.

    `files` are those that it changes, relative to the agent's folder if they are inside it.
    """

    doing: Doing
    what: str
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spoke:
    """It has said something to its user in the course of a turn."""

    words: str


@dataclass(frozen=True)
class Todo:
    text: str
    state: Literal["open", "doing", "done"]


@dataclass(frozen=True)
class Planned:
    """Its whole to-do list, as it now stands."""

    todos: tuple[Todo, ...] = ()


@dataclass(frozen=True)
class Window:
    """One of an account's usage windows. `name` is its length, such as `5h` or `7d`."""

    name: str
    percent: float
    resets_at: float | None = None


@dataclass(frozen=True)
class Measured:
    """What the program reports of its usage and its model. None leaves a field as it was."""

    windows: tuple[Window, ...] | None = None
    # How full the conversation is, in percent.
    context: float | None = None
    model: str | None = None
    # The names that the command `model` takes.
    models: tuple[str, ...] | None = None

    def after(self, news: "Measured") -> "Measured":
        return replace(self, **{k: v for k, v in vars(news).items() if v is not None})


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
class Ran:
    """A `Command` is over, and began no turn. `outcome` is what the owner is told."""

    offer: str
    outcome: str
    failed: bool = False


@dataclass(frozen=True)
class Halted:
    """A `Halt` has been carried out."""

    message_id: str
    background: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Trouble:
    """Why relay cannot drive the program, and what its user can do. None says that it can again."""

    problem: str | None


# These three come from relay itself, and not from an adapter.


@dataclass(frozen=True)
class GoOn:
    """A stalled or limited order is to be taken up again."""

    order: str


@dataclass(frozen=True)
class HandOver:
    """A stalled or limited order is to go to another address, which has agreed to take it."""

    order: str
    heir: str


@dataclass(frozen=True)
class NotStarted:
    """The program was to be started for an order that goes on, and did not join."""

    why: str


Event = (
    Joined
    | Left
    | Prompted
    | Ended
    | WaitCancelled
    | Stepped
    | Spoke
    | Planned
    | Measured
    | Blocked
    | Unblocked
    | Declined
    | Unconfirmed
    | Ran
    | Halted
    | Trouble
    | GoOn
    | HandOver
    | NotStarted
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
class Add:
    """Give the model the owner's words at its next step in this turn.

    The answer is `Prompted` once the model has them, or `Declined` if the turn ends first. Declined
    with a `why`, nothing more is added to this turn.
    """

    offer: str
    message_id: str
    text: str
    turn: str


@dataclass(frozen=True)
class Command:
    """Run one of the program's own commands or skills, and never show its name to the model as
    prose. The answer is `Ran`, or `Prompted` if it begins a turn.

    `clear`, `compact` and `model` mean the same in every program. `model` changes only this
    conversation, and opens no menu.
    """

    offer: str
    message_id: str
    name: str
    arguments: str = ""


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


Request = Prompt | Add | Command | Interrupt | Halt
