"""What this device knows of the work on an order, gathered once for its card and its trouble."""

from collections.abc import Sequence
from dataclasses import dataclass

from relay.features.agents.api import RosterEntry, Trail, rosters, trail_of
from relay.features.messages import api as messages
from relay.features.messages.api import Message
from relay.protocol.states import JOINED, Activity
from relay.runtime import Runtime
from relay.sync import peers

# A device that is awake acknowledges an order sooner than this, even by its mailbox.
SILENCE_SECONDS = 25.0


@dataclass(frozen=True)
class Sight:
    """`neighbours` are the owner's other open orders from here for the same agent, oldest first."""

    order: Message
    entry: RosterEntry | None = None
    trail: Trail | None = None
    updates: Sequence[str] = ()
    neighbours: Sequence[Message] = ()
    # The order that its agent has in hand, if that is another and is known here.
    ahead: Message | None = None
    result: Message | None = None
    is_asleep: bool = False
    is_paused: bool = False
    # The order that it has joined, which may since have gone to another agent.
    host: Message | None = None

    @property
    def is_absent(self) -> bool:
        """Whether it has reached the device of an agent that is not running."""
        order, is_running = self.order, self.entry is not None and self.entry.is_running
        is_waiting = order.delivered_at is not None and order.taken_at is None
        return is_waiting and order.to_agent is not None and not is_running

    @property
    def has_agent(self) -> bool:
        return self.entry is not None and self.entry.engine != "hook"

    @property
    def additions(self) -> list[Message]:
        """What the owner has written that is to join this order's turn at its next step."""
        return [each for each in self.neighbours if self.has_agent and _joins(each, self.order)]

    @property
    def is_addition(self) -> bool:
        return self.has_agent and any(_joins(self.order, each) for each in self.neighbours)


def _joins(addition: Message, host: Message) -> bool:
    is_at_work = host.activity in (None, Activity.WORKING, Activity.BLOCKED)
    return is_at_work and addition.is_addition_to(host)


def gather(rt: Runtime, orders: Sequence[Message]) -> list[Sight]:
    if not orders:
        return []
    known, is_paused, now = rosters(rt), messages.is_paused(rt), rt.now()
    devices = {order.recipient for order in orders} - {rt.settings.here}
    asleep = {name for name in devices if peers.seems_asleep(rt, name)}
    owners = [each for each in orders if messages.is_given_here(each) and each.is_unfinished]

    def see(order: Message) -> Sight:
        roster = known.get(order.recipient)
        entry = roster.find(order.to_agent) if roster else None
        in_hand = entry.message_id if entry and entry.message_id != order.id else None
        is_silent = order.delivered_at is None and now - order.sent_at > SILENCE_SECONDS
        is_away = order.recipient in asleep or (order.recipient in devices and is_silent)
        has_own_post = not messages.is_given_here(order) or messages.has_updates_post(rt, order.id)
        thread = [] if has_own_post else messages.thread_of(rt, order.id)
        return Sight(
            order,
            entry,
            trail_of(rt, order.id) if order.taken_at else None,
            [rt.redact(m.text) for m in thread if m.is_update and m.target == order.source],
            [each for each in owners if each.target == order.target and each.id != order.id],
            messages.get_message(rt, in_hand) if in_hand and not order.taken_at else None,
            messages.get_message(rt, order.result_id) if order.result_id else None,
            is_away,
            is_paused,
            messages.get_message(rt, order.re) if order.status == JOINED else None,
        )

    return [see(order) for order in orders]
