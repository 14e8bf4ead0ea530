"""What about an order needs the owner, its wording, and the ways on. Nothing has an effect."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from relay.features.conversation.progress.card import QUICK_SECONDS, prose, resumption
from relay.features.conversation.progress.sight import Sight
from relay.features.conversation.progress.wording import Wording
from relay.features.messages.api import Message
from relay.protocol.devices import OWNER
from relay.protocol.language import phrase
from relay.protocol.states import CANCELLED, Activity
from relay.protocol.times import MINUTE
from relay.settings.routing import fingerprint
from relay.telegram.post import Button

_REFUSALS = (phrase("it did not go on"), phrase("it was not handed over"))
_HANDING_OVER = phrase("it is being handed over")
_LONGEST_WORDS = 600


class Cause(Enum):
    STALLED = auto()
    LIMITED = auto()
    UNREACHABLE = auto()
    ABSENT = auto()
    # A request was refused, and nothing else is wrong.
    REFUSED = auto()


class Trouble(NamedTuple):
    """`key` is the same for as long as it is the same trouble.

    `refused_at` is when a request to go on or hand over was refused, if that is the latest news.
    """

    cause: Cause
    key: str
    refused_at: float = 0

    @property
    def is_the_agents(self) -> bool:
        """Whether it holds up all of an agent's orders, and so is told once for them all."""
        return self.cause in (Cause.LIMITED, Cause.UNREACHABLE)


def find(sight: Sight, now: float) -> Trouble | None:
    order, entry = sight.order, sight.entry
    if not order.is_unfinished or order.stop_requested:
        return None
    refused_at = _refused_at(order)
    is_starting = order.earlier_runs or (entry and entry.autostart)
    has_waited = now - (order.delivered_at or now) >= QUICK_SECONDS and not sight.is_asleep
    if order.activity == Activity.LIMITED:
        return Trouble(Cause.LIMITED, f"limit {(order.resumes_at or 0) // MINUTE}", refused_at)
    if order.activity == Activity.STALLED:
        return Trouble(Cause.STALLED, f"stall {order.attempt} {order.activity_at}", refused_at)
    if entry and entry.problem and order.delivered_at and not order.taken_at:
        return Trouble(Cause.UNREACHABLE, f"problem {fingerprint(entry.problem)}", refused_at)
    if sight.is_absent and (refused_at or (has_waited and not is_starting)):
        return Trouble(Cause.ABSENT, f"absent {order.attempt}", refused_at)
    return Trouble(Cause.REFUSED, "refusal", refused_at) if refused_at else None


def text(sight: Sight, trouble: Trouble, say: Wording, *, others: int, is_reply: bool) -> str:
    """`others` counts the further orders that wait for the same reason."""
    order, agent = sight.order, str(sight.order.target)
    if trouble.refused_at:
        lines = [say.tr("⚠️ This order is stuck with {agent}.", agent=agent)]
        lines.append(say.note(str(order.trouble)))
    elif trouble.cause is Cause.LIMITED:
        lines = [say.tr("⏳ {agent} has met a usage limit.", agent=agent), resumption(order, say)]
    elif trouble.cause is Cause.ABSENT:
        lines = [say.tr("💤 {agent} is not running, so this waits for it.", agent=agent)]
    elif problem := sight.entry and sight.entry.problem:
        lines = [say.tr("⚠️ {agent} cannot be reached.", agent=agent), say.note(problem)]
    else:
        lines = [say.tr("⚠️ {agent} has stalled.", agent=agent)]
        lines += [say.note(order.activity_note)] if order.activity_note else []
    if not is_reply:
        words = say.quote(order.chat_text)
        lines.append(
            say.tr("Your order: {words}", words=words)
            if order.sender == OWNER.name
            else say.tr("The order, from {sender}: {words}", sender=order.source, words=words)
        )
    if others:
        lines.append(say.tr("Any other order for it waits too."))
    if trouble.cause is Cause.STALLED and sight.trail and sight.trail.words:
        lines += ["", *(each.text for each in prose("💬 ", sight.trail.words, _LONGEST_WORDS))]
    return "\n".join(lines)


def ways_on(sight: Sight, trouble: Trouble, say: Wording) -> list[Button]:
    order, entry = sight.order, sight.entry
    stop = Button(say.tr("Stop"), "order:stop")
    # Nobody can say that the work of an agent which is out of reach has ended.
    if order.taken_at and (trouble.cause is Cause.REFUSED or (entry and entry.problem)):
        return [stop]
    ways = [Button(say.tr("Hand over"), "order:hand"), stop]
    if trouble.cause is Cause.STALLED:
        return [Button(say.tr("Go on"), "order:go"), *ways]
    if trouble.cause is Cause.ABSENT and (entry is None or entry.can_start):
        return [Button(say.tr("Start"), f"start:{order.id}"), *ways]
    return ways


def choices(heirs: Sequence[str], say: Wording) -> list[list[Button]]:
    """A button's data holds 64 bytes, and an address may not fit."""
    rows = [[Button(f"→ {each}", f"order:to:{fingerprint(each)}")] for each in heirs]
    return [*rows, [Button(say.tr("Back"), "order:back")]]


def outcome(order: Message, agent: str, say: Wording) -> str:
    """Say what became of trouble with `agent` that is over."""
    if order.stop_requested or order.status == CANCELLED:
        return say.tr("⏹ The order was stopped.")
    handing, _, heir = (order.activity_note or "").partition(": ")
    if handing == _HANDING_OVER or str(order.target) != agent:
        heir = heir if handing == _HANDING_OVER else str(order.target)
        return say.tr("↪️ The order was handed over to {agent}.", agent=heir)
    if order.is_unfinished or order.result_id:
        return say.tr("▶️ The work went on.")
    return say.tr("⏹ The order has ended.")


def _refused_at(order: Message) -> float:
    if not (order.trouble or "").startswith(_REFUSALS):
        return 0
    at = max((at for at, what in order.history if what.endswith(str(order.trouble))), default=0)
    return at if at > order.activity_at else 0
