"""The daemon's task that brings the chat's cards and trouble in line with the store."""

import asyncio

from relay.features.conversation.progress import cards, sight, troubles
from relay.features.conversation.progress import store as shown
from relay.features.conversation.progress.card import QUICK_SECONDS
from relay.features.conversation.progress.store import OrderCard, TroublePost, Watch
from relay.features.conversation.progress.wording import Wording
from relay.features.messages.api import followed_orders, get_message
from relay.runtime import Runtime
from relay.system import runner
from relay.tasks import Task

# Debounce, so that a burst of commits causes one look, and a new order's own work goes first.
_REST_SECONDS = 0.4
# Time alone changes a card while its order is young, or when a device falls silent.
_SOON, _YOUNG_SECONDS, _SELDOM = 0.6, sight.SILENCE_SECONDS + 5, 30.0
_KEYS = ("messages", "untaken", "agents", "runs", "rosters", "sightings", "posted", shown.TABLE)


async def _run(rt: Runtime) -> None:
    with rt.db.signal(*_KEYS) as changed:
        while True:
            await asyncio.sleep(_REST_SECONDS)
            await changed.wait(await runner.run(look, rt))


def look(rt: Runtime) -> float | None:
    """Return the seconds after which to look again, even if nothing has changed."""
    with shown.lock(rt):
        orders = {order.id: order for order in followed_orders(rt)}
        for subject in {*OrderCard.every(rt), *TroublePost.every(rt)} - orders.keys():
            if order := get_message(rt, subject):
                orders[subject] = order
        sights, say = sight.gather(rt, [*orders.values()]), Wording.of(rt)
        is_behind = cards.look(rt, sights, troubles.look(rt, sights, say), say)
    times = (max(m.sent_at, m.delivered_at or 0, m.taken_at or 0) for m in orders.values())
    if is_behind or any(say.now - at < _YOUNG_SECONDS for at in times):
        return _SOON
    return QUICK_SECONDS if Watch.every(rt) else _SELDOM if orders else None


TASKS: tuple[Task, ...] = (Task("cards", _run),)
