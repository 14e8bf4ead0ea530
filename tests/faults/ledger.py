"""What callers were told and what readers got, and the class that this earns each message.

Nothing here does any I/O. Times are true time, which no machine of the run can see directly.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

# A device knows Telegram's time to within 2.5 s, and two devices judge each deadline.
SLACK_SECONDS = 5.0
_NOT_POSTED = ("FAILED refused", "FAILED unreachable", "FAILED uncertain")


class Verdict(StrEnum):
    DELIVERED = "delivered once, in order"
    REFUSED = "exit 1, and never delivered"
    CANCELLED = "cancelled before it was taken"
    EXPIRED = "expired before it was taken"
    OVERTAKEN = "overtaken, with a slow file"
    LOST = "lost"
    TWICE = "delivered twice"
    OUT_OF_ORDER = "out of order"
    AFTER_EXIT_1 = "delivered after exit 1"
    DISAGREED = "ends disagree on a command"
    AFTER_CANCEL = "delivered though cancelled"
    AFTER_DEADLINE = "delivered after its deadline"
    EXPIRED_EARLY = "expired before its deadline"
    ALTERED = "altered or misdelivered"
    UNCLEAR = "caller got no clear answer"


SOUND = (Verdict.DELIVERED, Verdict.REFUSED, Verdict.CANCELLED, Verdict.EXPIRED, Verdict.OVERTAKEN)


@dataclass
class Sent:
    """One call that tried to send. `tag` is the first word of its text, and is unique."""

    tag: str
    kind: str  # notice, command, result or envelope
    origin: str
    destination: str
    content: str  # a digest of the text and the files
    began: float
    ended: float
    code: int
    id: str | None = None
    error: str = ""
    queued: bool = True
    launcher: bool = False
    lifetime: float | None = None
    # For a result: the tag of its command, and whether it says that the work failed.
    answers: str | None = None
    failed: bool = False
    # What a successful `relay cancel` said: "cancelled", or "asked".
    cancel: str | None = None


@dataclass
class Taken:
    """One thing that a reader got. `rank` never falls from one arrival to the next."""

    tag: str
    device: str
    id: str
    content: str
    rank: int
    began: float
    ended: float


@dataclass
class Record:
    """What one device's store says of a message, once all has settled."""

    tag: str
    device: str
    status: str
    acknowledged: bool = False
    result_id: str | None = None
    # Its history says that its files were slow to come.
    slow_files: bool = False


@dataclass
class Ledger:
    sent: list[Sent] = field(default_factory=list)
    taken: list[Taken] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    # By tag: when some store was first seen to hold it as expired.
    seen_expired: dict[str, float] = field(default_factory=dict)


def classify(ledger, now):
    """Return a verdict and its reason for every tag. `now` is when the records were read."""
    evidence = _Evidence(ledger, now)
    verdicts = {sent.tag: evidence.judge(sent) for sent in ledger.sent}
    for taken in ledger.taken:
        verdicts.setdefault(taken.tag, (Verdict.ALTERED, "nobody sent it"))
    return verdicts


class _Evidence:
    def __init__(self, ledger, now):
        self._now, self._seen_expired = now, ledger.seen_expired
        self._records = {(record.tag, record.device): record for record in ledger.records}
        self._takings, self._streams, self._results = defaultdict(list), defaultdict(list), {}
        for taken in ledger.taken:
            self._takings[taken.tag].append(taken)
        for sent in ledger.sent:
            if sent.code == 0 and sent.answers:
                self._results.setdefault(sent.answers, sent)
            if sent.code == 0 and sent.tag in self._takings:
                self._streams[_stream(sent)].append((sent, self._takings[sent.tag][0]))

    def judge(self, sent):
        takings = self._takings.get(sent.tag, [])
        if sent.code not in (0, 1) or "Traceback" in sent.error or not (sent.code or sent.id):
            return Verdict.UNCLEAR, f"exit {sent.code}: {sent.error}"
        if sent.code == 1:
            return self._judge_refused(sent, takings)
        verdict = self._judge_taken(sent, takings) if takings else self._judge_missing(sent)
        early = _earliest_deadline(sent) - self._seen_expired.get(sent.tag, math.inf)
        if verdict[0] in SOUND and early > 0:
            return Verdict.EXPIRED_EARLY, f"by at least {early:.0f} s"
        if verdict[0] in SOUND and sent.kind == "command" and (dispute := self._dispute(sent)):
            return Verdict.DISAGREED, dispute
        return verdict

    def _judge_refused(self, sent, takings):
        ours, theirs = self._ends(sent)
        if takings or theirs:
            return Verdict.AFTER_EXIT_1, f"the caller was told: {sent.error}"
        if ours and ours.status not in (*_NOT_POSTED, "FAILED expired"):
            return Verdict.UNCLEAR, f"exit 1, but its sender holds it as {ours.status}"
        return Verdict.REFUSED, ""

    def _judge_taken(self, sent, takings):
        taken, *again = takings
        if again:
            return Verdict.TWICE, f"readers got it {len(takings)} times"
        if (taken.device, taken.id, taken.content) != (sent.destination, sent.id, sent.content):
            return Verdict.ALTERED, f"{taken.device} got {taken.id}, holding {taken.content}"
        statuses = [record.status for record in self._ends(sent) if record]
        if sent.cancel == "cancelled" or "FAILED cancelled" in statuses:
            return Verdict.AFTER_CANCEL, f"cancel said {sent.cancel}; the ends say {statuses}"
        if (late := taken.began - _latest_deadline(sent)) > 0:
            return Verdict.AFTER_DEADLINE, f"by at least {late:.0f} s"
        for other, arrival in self._followers(sent):
            if arrival.rank < taken.rank:
                if (theirs := self._ends(sent)[1]) and theirs.slow_files:
                    return Verdict.OVERTAKEN, ""
                return Verdict.OUT_OF_ORDER, f"{other.tag} was sent later and came first"
        return Verdict.DELIVERED, ""

    def _judge_missing(self, sent):
        """It is lost, unless the evidence shows that a cancel or its deadline stopped it."""
        ours, theirs = self._ends(sent)
        status = ours.status if ours else "unknown"
        if ours and ours.acknowledged and not theirs:
            return Verdict.LOST, "its destination acknowledged it, and does not have it"
        if theirs and theirs.status != status and sent.kind != "command":
            return Verdict.LOST, f"it is {status} at its sender, and {theirs.status} there"
        if status == "FAILED cancelled":
            # Only the destination can grant a request, so it must have had the message.
            if sent.cancel == "cancelled" or (sent.cancel == "asked" and theirs):
                return Verdict.CANCELLED, ""
            return Verdict.LOST, "it is marked cancelled, but no cancel was granted"
        if status != "FAILED expired":
            return Verdict.LOST, f"nobody got it, and its sender holds it as {status}"
        if self._now < _earliest_deadline(sent):
            return Verdict.LOST, "it is marked expired, but its deadline has not come"
        for other, arrival in self._followers(sent):
            if arrival.ended < _earliest_deadline(sent):
                return Verdict.LOST, f"{other.tag} was sent later, and came before its deadline"
        return Verdict.EXPIRED, ""

    def _dispute(self, command):
        """Say how the two stores differ from each other, or from what the callers did."""
        ours, theirs = self._ends(command)
        was_taken, result = command.tag in self._takings, self._results.get(command.tag)
        if result:
            allowed = {("FAILED answered" if result.failed else "COMPLETED answered", result.id)}
        elif was_taken:
            allowed = {("WAITING taken", None)} if self._now < _latest_deadline(command) else set()
            if self._now >= _earliest_deadline(command):
                allowed.add(("FAILED expired", None))
        else:
            allowed = {(ours.status, None)}
        ends = [ours, theirs] if theirs or was_taken else [ours]
        views = [record and (record.status, record.result_id) for record in ends]
        if len(set(views)) > 1 or views[0] not in allowed:
            return f"the ends say {views}, and the calls allow {sorted(allowed)}"
        return None

    def _ends(self, sent):
        return [self._records.get((sent.tag, end)) for end in (sent.origin, sent.destination)]

    def _followers(self, sent):
        """Yield what arrived by the same way, and was sent only after this send had returned."""
        return (pair for pair in self._streams[_stream(sent)] if pair[0].began > sent.ended)


def _stream(sent):
    return sent.origin, sent.destination, sent.kind == "envelope"


def _earliest_deadline(sent):
    return sent.began + (sent.lifetime or math.inf) - SLACK_SECONDS


def _latest_deadline(sent):
    return sent.ended + (sent.lifetime or math.inf) + SLACK_SECONDS
