"""A message, as this device knows it."""

import json
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field

from relay.protocol.addresses import Address, agent_name
from relay.protocol.devices import OWNER, Devices
from relay.protocol.header import Header, MessageType, with_agent
from relay.protocol.ids import ID_PATTERN
from relay.protocol.lazy import LazyModel
from relay.protocol.states import QUEUED, Activity, Event, State, Status, advance, is_open
from relay.protocol.times import DAY, LONGEST
from relay.sync.parcel import Timestamp

KIND = "message"
DISMISSED = "dismissed"
LARGEST_TEXT = 1 << 20
ORDER_LIFETIME = DAY
UNDELIVERED_LIFETIME = 30 * DAY
# A correction may be written this long before the work begins, while both are on their way.
_CORRECTION_SECONDS = 15.0

MessageId = Annotated[str, Field(pattern=ID_PATTERN)]
PartyName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
AgentName = Annotated[str, AfterValidator(agent_name)]


class OrderNews(StrEnum):
    """What a destination tells the device that a message left from, short of a change of state."""

    # With no text, the trouble is over.
    TROUBLE = "trouble"
    FILE_LOST = "file lost"
    CANCEL_REFUSED = "cancel refused"


class Manner(StrEnum):
    """How an order is unlike a plain one. Only an item can be anyone's but the owner's."""

    # If the agent is working on another of the owner's, it enters that turn.
    JOINS = "joins"
    # Its text is `/name arguments`, for the agent's program. No model or other reader gets it.
    COMMAND = "command"
    # An item of the board. The chat shows its first line, and the agent's last words answer it.
    ITEM = "item"


class EarlierRun(LazyModel):
    """The work of an agent that has handed the 명령 over. `brief` is for the next agent."""

    address: str = Field(max_length=200)
    until: Timestamp
    why: str
    brief: str = ""


class Attachment(LazyModel):
    """A file of a message. Its `file_id` belongs to the destination's bot."""

    name: str
    size: int
    sha256: str
    file_id: str | None = None


class WireMessage(LazyModel):
    """The body of a `message` envelope. `closed` says that a 결과's sender closed its `re`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    sender: PartyName = Field(alias="from")
    recipient: PartyName = Field(alias="to")
    type: MessageType
    text: str = Field(max_length=LARGEST_TEXT)
    created_at: Timestamp
    sent_at: Timestamp
    lifetime: float = Field(gt=0, le=LONGEST)
    re: MessageId | None = None
    failed: bool = False
    closed: bool = False
    files: list[Attachment] = []
    from_agent: AgentName | None = None
    to_agent: AgentName | None = None
    quoted: str | None = Field(None, max_length=LARGEST_TEXT)
    replied: str | None = Field(None, max_length=LARGEST_TEXT)
    chain: MessageId | None = None
    hops: int = Field(0, ge=0, lt=1 << 31)
    origin: str = Field("", max_length=200)
    manner: Manner | None = None
    additions: list[str] = []
    earlier_runs: list[EarlierRun] = []
    # The device that it first left from, if another hands it over.
    home: PartyName | None = None


@dataclass(frozen=True, eq=False)
class Message:
    """One row of `messages`.

    Only its own methods change it, and its status only along the state table. Call them inside
    `store.editing`. Those that return False have met a late or repeated event, and did nothing.
    """

    id: str
    sender: str
    recipient: str
    type: MessageType
    text: str
    created_at: float
    # The deadline is `lifetime` after the present attempt was made.
    sent_at: float
    lifetime: float
    # Who really sent it: `owner`, DEVICE or DEVICE/AGENT. FROM is only what the caller typed.
    origin: str = ""
    # How it came here: from that peer, or from `owner` in the chat. None if it left from here.
    via: str | None = None
    attempt: int = 1
    status: Status = QUEUED
    delivered_at: float | None = None
    taken_at: float | None = None
    files: list[Attachment] = field(default_factory=list)
    history: list[tuple[float, str]] = field(default_factory=list)
    error: str | None = None
    # What keeps it from its reader, as its destination reports.
    trouble: str | None = None

    from_agent: str | None = None
    to_agent: str | None = None
    # What the owner replied to, in giving this order.
    quoted: str | None = None
    # The post that a follow-up replies to, for an agent that no longer has that conversation.
    replied: str | None = None
    # The first of the messages that led to this one, each sent while the last was being handled.
    chain: str | None = None
    hops: int = 0
    # The 명령 that its sender was working on. Only the device that it left from knows it.
    parent: str | None = None
    manner: Manner | None = None
    # What the owner wrote that has joined its turns, for any agent that takes it up again.
    additions: list[str] = field(default_factory=list)
    earlier_runs: list[EarlierRun] = field(default_factory=list)

    # These last only while the message `is_unfinished`.
    activity: str | None = None
    activity_note: str | None = None
    resumes_at: float | None = None
    stop_requested: bool = False
    # The address that has been asked to go on with it. Only its destination knows.
    next_worker: str | None = None
    # When the activity last changed, by the destination's clock.
    activity_at: float = 0

    # `re` is the 명령 that a 결과 answers, or in whose thread any other type stands.
    re: str | None = None
    failed: bool = False
    result_id: str | None = None

    # How it was sent from here. `recorded_at` is by the machine's clock, and the store sets it.
    queue: bool = False
    silent: bool = False
    fingerprint: str | None = None
    key: str | None = None
    recorded_at: float = 0
    # Its envelope is in the outbox or beyond, so the destination may have it. Column: `released`.
    departed: bool = False
    # It failed to post, and the same message was sent again.
    superseded: bool = False
    # It failed, and the owner has `dismissed` that, or has given the 명령 of this id in its place.
    dealt_with: str | None = None
    # It expired, and the owner has not been told.
    alert_due: bool = False

    # The newest post of a 명령 or of its 결과, for the pending file.
    posted_at: float = 0
    post_failed: bool = False

    # The last attempt that arrived here, and whether it was sent before this daemon first ran.
    arrived: int = 0
    backlog: bool = False

    @property
    def deadline(self) -> float:
        return self.sent_at + self.lifetime

    @property
    def is_order(self) -> bool:
        return self.type is MessageType.ORDER

    @property
    def is_open(self) -> bool:
        return is_open(self.type, self.status) and not self.superseded

    @property
    def by_owner(self) -> bool:
        return self.origin == OWNER.name

    @property
    def is_from_here(self) -> bool:
        """Whether it was sent on this device or typed in its chat, and came by no peer."""
        return self.via in (None, OWNER.name)

    @property
    def origin_device(self) -> str:
        """The device of its origin, or `owner`."""
        return self.origin.partition("/")[0]

    @property
    def holders(self) -> set[str | None]:
        """The devices that have it, or had it before a hand-over."""
        earlier = (run.address.partition("/")[0] for run in self.earlier_runs)
        return {self.via, self.recipient if self.departed else None, *earlier}

    @property
    def source(self) -> Address:
        return Address(self.sender, self.from_agent)

    @property
    def target(self) -> Address:
        return Address(self.recipient, self.to_agent)

    @property
    def answers(self) -> str | None:
        """The id of the 명령 that it closes, if it is a 결과."""
        return self.re if self.type is MessageType.RESULT else None

    @property
    def is_update(self) -> bool:
        return self.type is MessageType.STATUS and self.re is not None

    @property
    def is_pending(self) -> bool:
        """Whether it is on its way to a reader, or is a 명령 that waits for its 결과."""
        return self.status.state is State.WAITING or self.status.detail in ("sent", "delivered")

    @property
    def is_in_progress(self) -> bool:
        """Whether it is a 명령 that was taken, and has been neither answered nor stopped.

        The deadline does not end the work, so this holds for one that has expired too.
        """
        is_taken = self.is_order and self.taken_at is not None
        return is_taken and self.status.detail in ("taken", "expired")

    @property
    def is_unfinished(self) -> bool:
        """Whether there is still something to stop: its way to a reader, or the work on it."""
        return self.is_pending or self.is_in_progress

    @property
    def chat_text(self) -> str:
        """Of an item of the board, the chat shows only the title."""
        return self.text.partition("\n")[0] if self.manner is Manner.ITEM else self.text

    @property
    def shown_text(self) -> str:
        return with_agent(self.to_agent, self.chat_text)

    @property
    def takes_last_words(self) -> bool:
        """Whether the words that end an agent's turn are its 결과, with no `reply`."""
        return self.by_owner or self.manner is Manner.ITEM

    def is_here(self, device: str | None) -> bool:
        """Whether its present attempt has arrived, and this device is the one that it is for."""
        return self.arrived == self.attempt and device in (self.recipient, None)

    def is_addition_to(self, host: Self) -> bool:
        """Whether it waits to join the work on `host`. One queued well before that does not."""
        if self.manner is not Manner.JOINS or self.taken_at or self.earlier_runs:
            return False
        if host.taken_at is None:
            return False
        return self.re == host.id or self.created_at >= host.taken_at - _CORRECTION_SECONDS

    def awaits_verdict(self, request: str) -> bool:
        """Whether a `cancel` or an `edit` from here still waits for its destination's answer."""
        marks = (f"{request} requested", f"{request} refused", f"{request} accepted", Event.RETRIED)
        said = [what for _, what in self.history if what.startswith(marks)]
        return self.is_from_here and said[-1:] == [marks[0]]

    def header(self, devices: Devices) -> Header:
        return Header(devices.party(self.sender), devices.party(self.recipient), self.type)

    def accept(self, now: float, note: str = "", clock_shift: float = 0) -> bool:
        """Telegram has accepted the line. `clock_shift` is what its answer showed of our clock."""
        created_at = self.created_at + (clock_shift if self.attempt == 1 else 0)
        times = {"created_at": created_at, "sent_at": self.sent_at + clock_shift}
        return self._move(Event.ACCEPTED, now, note, **times)

    def fail_post(self, event: Event, error: str, now: float) -> bool:
        return self._move(event, now, error=error, posted_at=now, post_failed=True)

    def note_failed_result(self, now: float) -> None:
        self._set(posted_at=now, post_failed=True)

    def supersede(self) -> None:
        self._set(superseded=True)

    def deal_with(self, how: str, now: float) -> None:
        self._set(dealt_with=how)
        self.remark(now, how if how == DISMISSED else f"retried as {how}")

    def defer(self) -> None:
        """It is held, so whoever sent it no longer waits for its line."""
        self._set(queue=True)

    def backdate(self, typed_at: float) -> None:
        """It was made when the owner typed it, however much later relay read that."""
        self._set(created_at=min(self.created_at, typed_at))

    def reword(self, text: str, now: float, why: str = "edited") -> None:
        """The caller stores this with `store.save_text`."""
        self._set(text=text, fingerprint=None)
        self.remark(now, why)

    def depart(self) -> None:
        self._set(departed=True)

    def deliver(self, now: float) -> None:
        self._set(delivered_at=self.delivered_at or now)
        self._move(Event.DELIVERED, now)

    def arrive(self, now: float, *, backlog: bool = False) -> None:
        """It is stored on this device, which is its destination."""
        self._set(arrived=self.attempt, delivered_at=now, backlog=backlog)
        self._move(Event.DELIVERED, now)

    def set_aside(self, now: float, why: str) -> None:
        self._move(Event.SET_ASIDE, now, why, delivered_at=None, trouble=why)

    def observe(self, news: OrderNews, text: str, at: float) -> None:
        """Apply the destination's report of progress."""
        if news is OrderNews.TROUBLE:
            self._set(trouble=text or None)
        elif news is OrderNews.FILE_LOST:
            self._set(error=text)
        if text:
            self.remark(at, f"{news}: {text}")

    def take(self, at: float) -> None:
        # An acknowledgement carries no time, so a sender that slept has dated it too late.
        delivered_at = min(at, self.delivered_at or at)
        late = (self.delivered_at, Event.DELIVERED)
        history = [(delivered_at, row[1]) if row == late else row for row in self.history]
        self._set(taken_at=at, delivered_at=delivered_at, history=history, trouble=None)
        self._move(Event.TAKEN, at)

    def match(self, order: Self) -> None:
        """Tie it to a 명령. If it goes back to that one's sender, it is for the same agent."""
        self._set(re=order.id)
        if (self.sender, self.recipient) == (order.recipient, order.sender):
            self._set(to_agent=self.to_agent or order.from_agent)

    def act(
        self, activity: str | None, note: str | None, at: float, resumes_at: float | None = None
    ) -> bool:
        """Record what its agent is doing with a 명령, unless later news has overtaken this."""
        if not (self.is_open or self.is_in_progress) or at < self.activity_at:
            return False
        self._set(activity_at=at)
        if (activity, note, resumes_at) == (self.activity, self.activity_note, self.resumes_at):
            return False
        if self.taken_at and activity == Activity.WORKING:
            self._set(trouble=None)
        self._set(activity=activity, activity_note=note, resumes_at=resumes_at)
        if activity in (Activity.STALLED, Activity.LIMITED):
            self.remark(at, f"{activity}: {note}" if note else str(activity))
        return True

    def extend(self, lifetime: float) -> None:
        self._set(lifetime=min(max(lifetime, self.lifetime), LONGEST))

    def join(self, order_id: str, now: float) -> None:
        self._move(Event.JOINED, now, order_id, re=order_id)

    def give_to(self, worker: str | None) -> None:
        self._set(next_worker=worker)

    def hand_over(self, to: Address, run: EarlierRun) -> bool:
        """Begin the next attempt from here, for another agent."""
        fresh = {"attempt": self.attempt + 1, "sent_at": run.until, "departed": False}
        return self._readdress(to, [*self.earlier_runs, run], run.until, queue=True, **fresh)

    def follow(self, moved: Self, now: float) -> bool:
        """Catch up with a hand-over that another device has made. A stop still stands."""
        if len(moved.earlier_runs) <= len(self.earlier_runs):
            return False
        kept = {"stop_requested": self.stop_requested, "departed": True}
        fresh = {"attempt": moved.attempt, "sent_at": moved.sent_at, "lifetime": moved.lifetime}
        if followed := self._readdress(moved.target, moved.earlier_runs, now, **fresh):
            self._set(additions=moved.additions)
            self._set(status=advance(self.type, self.status, Event.ACCEPTED), **kept)
        return followed

    def _readdress(self, to: Address, runs: list[EarlierRun], now: float, **more: object) -> bool:
        target = {"recipient": to.device, "to_agent": to.agent, "earlier_runs": runs}
        afresh = {"activity_at": 0, "arrived": 0, "alert_due": False, **_UNTRIED}
        return self._move(Event.HANDED_OVER, now, f"to {to}", **target, **afresh, **more)

    def request_stop(self, now: float) -> None:
        if self.is_unfinished and not self.stop_requested:
            self._set(stop_requested=True)
            self.remark(now, "stop requested")

    def leave_chain(self) -> None:
        """Reset its count of hops, since the owner has let it through the brake."""
        self._set(chain=None, hops=0)

    def answer(self, result: Self, now: float) -> bool:
        """An agent's 명령 is not closed by another agent's 결과, whatever FROM that one has."""
        if self.to_agent and "/" in result.origin and result.origin != str(self.target):
            return False
        event = Event.ANSWERED_FAILED if result.failed else Event.ANSWERED
        return self._move(
            event, now, result.id, result_id=result.id, post_failed=False, alert_due=False
        )

    def expire(self, now: float, *, alert: bool) -> None:
        self._move(Event.EXPIRED, now, alert_due=alert)

    def cancel(self, now: float) -> bool:
        """Withdraw it. For a 명령 that is taken, the caller knows that the work has ended."""
        event = Event.STOPPED if self.is_in_progress else Event.CANCELLED
        return self._move(event, now, alert_due=False)

    def retry(self, now: float, *, by: str, queue: bool) -> bool:
        """Begin the next attempt from here. Its origin is whoever asks for it.

        The owner's retry does not turn someone else's words into the owner's.
        """
        origin = self.origin if by == OWNER.name and self.sender != OWNER.name else by
        if retried := self._move(Event.RETRIED, now, attempt=self.attempt + 1, origin=origin):
            self._set(queue=self.queue or queue, sent_at=now, posted_at=now, post_failed=False)
            self._set(superseded=False, alert_due=False, **_UNTRIED)
        return retried

    def renew(self, fresh: Self, now: float) -> None:
        """Follow the sender to its next attempt. An unanswered 명령 is handed over again."""
        self._set(attempt=fresh.attempt, sent_at=fresh.sent_at, origin=fresh.origin)
        self._move(Event.RENEWED, now, **_UNTRIED)

    def attach(self, files: list[Attachment]) -> None:
        self._set(files=files)

    def note_error(self, error: str | None) -> None:
        self._set(error=error)

    def remark(self, now: float, what: str) -> None:
        """Add a line to its history."""
        self.history.append((now, what))

    def _move(self, event: Event, now: float, note: str = "", **changes: object) -> bool:
        status = advance(self.type, self.status, event)
        if status is not None:
            self._set(status=status, **changes)
            self.remark(now, f"{event}: {note}" if note else str(event))
            if not self.is_unfinished or status == QUEUED:
                self._set(stop_requested=False, **_AT_REST)
        return status is not None

    def _can_expire(self) -> bool:
        """A 명령 expires wherever it is known, and any other type at its two ends, until taken."""
        if advance(self.type, self.status, Event.EXPIRED) is None:
            return False
        if self.is_order:
            return self.is_open
        # The owner reads the chat, and takes nothing.
        is_read = self.recipient == OWNER.name and self.status.detail == "delivered"
        return not is_read and (self.via is None or self.arrived == self.attempt)

    def _set(self, **changes: object) -> None:
        vars(self).update(changes)

    def to_wire(self, *, closed: bool = False) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in _SHARED}
        home = self.via if self.earlier_runs and self.via != OWNER.name else None
        wire = WireMessage(**values, closed=closed, home=home)
        return wire.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_wire(cls, message_id: str, wire: WireMessage, **local: Any) -> Self:
        values = {name: getattr(wire, name) for name in _SHARED}
        return cls(id=message_id, posted_at=wire.sent_at, **values, **local)

    def to_row(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _COLUMNS}
        return row | {
            "type": self.type.value,
            "state": self.status.state.value,
            "detail": self.status.detail,
            "released": self.departed,
            "open": self.is_open,
            "expires_at": self.deadline if self._can_expire() else None,
            "files": json.dumps([file.model_dump() for file in self.files]),
            "history": json.dumps(self.history),
            "additions": json.dumps(self.additions),
            "manner": self.manner and self.manner.value,
            "earlier_runs": json.dumps([run.model_dump() for run in self.earlier_runs]),
        }

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        values: dict[str, Any] = {name: row[name] for name in _COLUMNS}
        values |= {name: bool(row[name]) for name in _FLAGS}
        return cls(
            **values,
            departed=bool(row["released"]),
            type=MessageType(row["type"]),
            status=Status(State(row["state"]), row["detail"]),
            files=[Attachment(**file) for file in json.loads(row["files"])],
            additions=json.loads(row["additions"]),
            manner=row["manner"] and Manner(row["manner"]),
            earlier_runs=[EarlierRun(**run) for run in json.loads(row["earlier_runs"])],
            history=[(at, what) for at, what in json.loads(row["history"])],
        )


_UNTRIED: dict[str, Any] = dict.fromkeys(("error", "delivered_at", "taken_at", "dealt_with"))
_AT_REST = dict.fromkeys(("activity", "activity_note", "resumes_at", "next_worker", "trouble"))
_SHARED = [name for name in WireMessage.model_fields if name not in ("closed", "home")]
_CONVERTED = (
    "type",
    "status",
    "files",
    "history",
    "departed",
    "manner",
    "additions",
    "earlier_runs",
)
_COLUMNS = [f.name for f in fields(Message) if f.name not in _CONVERTED]
_FLAGS = {f.name for f in fields(Message) if f.type is bool and f.name in _COLUMNS}
