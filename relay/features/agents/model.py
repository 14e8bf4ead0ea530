"""An agent of this device: where it runs, and how it stands."""

from dataclasses import dataclass, field
from enum import StrEnum

from relay.features.agents.events import Measured
from relay.features.agents.trail import Trail
from relay.protocol.language import phrase
from relay.system.processes import Process

# Among an agent's notes: relay is ending its program, whatever that end then looks like.
QUITTING = "quitting"


@dataclass(frozen=True)
class Seat:
    """Where an agent runs. Its adapter keeps in `contact` what it needs to reach the program."""

    engine: str
    folder: str
    process: Process
    conversation: str
    # The server that runs its turns and commands, shared with other conversations. If the agent has
    # no process of its own, `process` is this too.
    server: Process | None = None
    contact: dict[str, str] = field(default_factory=dict)
    # What it speaks, if its adapter serves many programs.
    protocol: str | None = None


class Phase(StrEnum):
    IDLE = "idle"
    WORKING = "working"
    BLOCKED = "blocked"
    LIMITED = "limited"
    GONE = "gone"


@dataclass
class Turn:
    id: str
    began: float
    # The id of the message that began the turn, or of the order that it continues.
    handling: str | None = None
    # The turn has had other prompts too, so its last words may not be about its order.
    is_mixed: bool = False
    was_typed_in: bool = False
    # The program has gone on by itself with an order that it no longer has.
    is_unwanted: bool = False
    # The ids of the owner's messages that have joined it, and whether more may.
    additions: list[str] = field(default_factory=list)
    takes_additions: bool = True
    trail: Trail = field(default_factory=Trail)


@dataclass(frozen=True)
class Wait:
    """Something that a person must decide. `question` names what the phone is asked, if it is."""

    what: str
    since: float
    question: str | None = None


class Purpose(StrEnum):
    BEGIN = "begin"
    RESUME = "resume"  # a reminder, or a prompt to go on
    ADD = "add"
    COMMAND = "command"


@dataclass(frozen=True)
class Offer:
    """A request that was given to the program, which has not yet said what came of it."""

    key: str
    message_id: str
    purpose: Purpose = Purpose.BEGIN
    # The turn that an addition is for.
    turn: str | None = None


@dataclass(frozen=True)
class Limit:
    """A usage limit. `until` is when relay tries again, even if `resets_at` is not known."""

    resets_at: float | None
    until: float
    # Whether the program will go on by itself.
    continues: bool = False


@dataclass
class Standing:
    is_running: bool = False
    # When its phase last changed.
    since: float = 0
    turn: Turn | None = None
    waits: dict[str, Wait] = field(default_factory=dict)
    # What was running or scheduled when the last turn ended.
    background: frozenset[str] = frozenset()
    # The orders of the turn that last met a usage limit, which the program may go on with.
    limited: frozenset[str] = frozenset()
    limit: Limit | None = None
    # Oldest first. Only additions to a turn are offered while another offer is open.
    offers: list[Offer] = field(default_factory=list)
    # How many offers in a row the program has declined, and when it is next given one.
    declined: int = 0
    retry_at: float = 0
    problem: str | None = None
    usage: Measured = field(default_factory=Measured)

    @property
    def offer(self) -> Offer | None:
        """The newest."""
        return self.offers[-1] if self.offers else None

    def withdraw(self, key: str) -> Offer | None:
        found = next((each for each in self.offers if each.key == key), None)
        self.offers = [each for each in self.offers if each is not found]
        return found

    @property
    def phase(self) -> Phase:
        if not self.is_running:
            return Phase.GONE
        if self.limit and not self.turn:  # Its program may show a menu meanwhile.
            return Phase.LIMITED
        return Phase.BLOCKED if self.waits else Phase.WORKING if self.turn else Phase.IDLE

    @property
    def awaited(self) -> str:
        """What it waits for, in words."""
        return next(
            (w.what for w in self.waits.values() if w.what), phrase("an answer at its keyboard")
        )


@dataclass
class Consent:
    """Who may give work to an agent that runs tools unasked."""

    # Origins that the owner has allowed for good, and the ids of messages allowed by themselves.
    given: set[str] = field(default_factory=set)
    # The origins that the owner is being asked about, each with the id of its first message.
    asked: dict[str, str] = field(default_factory=dict)


@dataclass
class Agent:
    name: str
    seat: Seat
    standing: Standing = field(default_factory=Standing)
    consent: Consent = field(default_factory=Consent)
    # What its adapter has learned of this conversation, such as how far it has read.
    notes: dict[str, str] = field(default_factory=dict)
    # When the name passed to this folder from another. Older messages were not meant for it.
    named_at: float = 0

    @property
    def is_running(self) -> bool:
        return self.standing.is_running

    def is_alive(self) -> bool:
        """A server finishes the turn of a terminal that was closed."""
        server = self.standing.turn and self.seat.server
        return self.seat.process.is_alive() or bool(server and server.is_alive())
