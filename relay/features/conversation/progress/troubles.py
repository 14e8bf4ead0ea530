"""Telling the owner of trouble once, and keeping that post's buttons true.

The device where the owner gave an order tells of it. For anyone else's, its agent's device does.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from relay.faces.chat import listening
from relay.features.conversation.progress import trouble
from relay.features.conversation.progress.sight import Sight
from relay.features.conversation.progress.store import TROUBLE, AgentTrouble, TroublePost, look_of
from relay.features.conversation.progress.trouble import Trouble
from relay.features.conversation.progress.wording import Wording
from relay.features.conversation.routing import known_agents
from relay.features.messages.api import Message, asked_at, is_given_here
from relay.features.notifications.api import log_alert
from relay.protocol.devices import OWNER
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.sync import peers
from relay.telegram import post_queue
from relay.telegram.post import Place, Post
from relay.telegram.post_queue import Priority

# A limit that is met again within this time of a try is the same limit.
SAME_SECONDS = 5 * MINUTE
_SOURCE = "relay:agents"
_MOST_HEIRS = 20


def look(rt: Runtime, sights: Sequence[Sight], say: Wording) -> set[str]:
    """Return the ids of the orders whose trouble has a post of its own in the chat."""
    records, open_ids = TroublePost.every(rt), set()
    found = {each.order.id: trouble.find(each, say.now) for each in sights}
    untold, known = _untold_of_agents(rt, sights, found, say.now)
    left = _left_without_post(rt, sights, found, records, untold)
    for sight in sights:
        order = sight.order
        now, record = found[order.id], records.pop(order.id, None)
        others = untold.get(order.id, left.get(order.id))
        is_new = others is not None or (now is not None and _is_new(now, record))
        if now and is_new and _is_ours(rt, order):
            # An edit goes to an order's newest trouble, so the last must have left.
            if not post_queue.is_waiting(rt, TROUBLE, order.id):
                with rt.db.transaction():
                    if record:
                        _show(rt, record, Post(f"{record.text}\n\n{record.asked}".rstrip()))
                    _tell(rt, sight, now, say, others=others or 0, is_known=order.id in left)
                    if order.id in untold:
                        known[order.id].save(rt)
            open_ids.add(order.id)
        elif record:
            refresh(rt, record, sight, say)
            open_ids |= {order.id} if now and now.key == record.key else set()
    for orphan in records.values():
        orphan.delete(rt)
    return open_ids


def refresh(rt: Runtime, record: TroublePost, sight: Sight, say: Wording) -> None:
    """Give a post the buttons that apply now, or say what became of its trouble."""
    order, now = sight.order, trouble.find(sight, say.now)
    post = Post(record.text)
    if now is None:
        post = Post(f"{record.text}\n\n{trouble.outcome(order, record.agent, say)}")
    elif now.key == record.key and record.asked:
        post = Post(f"{record.text}\n\n{record.asked}")
    elif now.key == record.key and record.is_choosing:
        question = say.tr("Who should go on with it?")
        post = Post(
            f"{record.text}\n\n{question}",
            buttons=trouble.choices(heirs(rt, str(order.target)), say),
        )
    elif now.key == record.key:
        post = Post(record.text, buttons=[trouble.ways_on(sight, now, say)])
    if look_of(post) != record.look or not order.is_unfinished:
        with rt.db.transaction():
            _show(rt, record, post)
            if not order.is_unfinished:
                record.delete(rt)


def heirs(rt: Runtime, worker: str) -> list[str]:
    """Return the agents that could take an order from its worker now, the running ones first."""
    now, here = rt.now(), rt.settings.here
    able = [
        (not entry.is_running, str(address))
        for address, entry in known_agents(rt).items()
        if str(address) != worker and entry.obstacle(now) is None
        if address.device == here or peers.load(rt.db, address.device).is_awake(now)
    ]
    return [address for _, address in sorted(able)[:_MOST_HEIRS]]


def _is_ours(rt: Runtime, order: Message) -> bool:
    return is_given_here(order) if order.sender == OWNER.name else order.is_here(rt.settings.here)


def _is_new(now: Trouble, record: TroublePost | None) -> bool:
    if now.refused_at > (record.refused_at if record else 0):
        return True
    return not now.is_the_agents and (record is None or record.key != now.key)


def _untold_of_agents(
    rt: Runtime, sights: Sequence[Sight], found: dict[str, Trouble | None], now: float
) -> tuple[dict[str, int], dict[str, AgentTrouble]]:
    """Pick one order to stand for each new trouble of an agent.

    Return by its id how many others wait with it, and the record to save once it is told.
    """
    held, told, untold, records = _held(sights, found), AgentTrouble.every(rt), {}, {}
    for agent, record in told.items():
        over_at = None if agent in held else record.over_at or now
        if now - (record.over_at or now) > SAME_SECONDS:
            record.key = ""
            record.delete(rt)
        elif over_at != record.over_at:
            record.over_at = over_at
            record.save(rt)
    for agent, orders in held.items():
        order, key = min(orders, key=lambda pair: _rank(pair[0]))
        if agent not in told or told[agent].key != key:
            record = AgentTrouble(subject=agent, key=key)
            if _is_ours(rt, order):
                untold[order.id], records[order.id] = len(orders) - 1, record
            else:  # The device where it was given tells the owner.
                record.save(rt)
    return untold, records


def _left_without_post(
    rt: Runtime,
    sights: Sequence[Sight],
    found: dict[str, Trouble | None],
    posts: dict[str, TroublePost],
    untold: dict[str, int],
) -> dict[str, int]:
    """Pick the next order to stand for an agent's trouble, once the last is stopped or handed over.

    Only a trouble's post has `Hand over`. Return by the order's id how many others wait with it.
    """
    left = {}
    for orders in _held(sights, found).values():
        has_post = any(
            order.id in untold or (order.id in posts and posts[order.id].key == key)
            for order, key in orders
        )
        typed = [order for order, _ in orders if is_given_here(order) and asked_at(rt, order)]
        if typed and not has_post:
            left[min(typed, key=_rank).id] = len(orders) - 1
    return left


def _held(
    sights: Sequence[Sight], found: dict[str, Trouble | None]
) -> dict[str, list[tuple[Message, str]]]:
    """Return by agent the orders that its own trouble holds up, each with that trouble's key."""
    held = defaultdict(list)
    for order in (each.order for each in sights):
        if (its := found[order.id]) and its.is_the_agents:
            held[str(order.target)].append((order, its.key))
    return held


def _rank(order: Message) -> tuple[bool, bool, float]:
    return order.sender != OWNER.name, order.taken_at is None, order.created_at


def _tell(
    rt: Runtime, sight: Sight, now: Trouble, say: Wording, *, others: int, is_known: bool
) -> None:
    order, typed = sight.order, asked_at(rt, sight.order)
    text = trouble.text(sight, now, say, others=others, is_reply=typed is not None)
    record = TroublePost(
        subject=order.id,
        key=now.key,
        agent=str(order.target),
        text=text,
        refused_at=now.refused_at,
        reply_to=typed.number if typed else None,
        has_buttons=typed is not None or _announce(rt, order, text),
    )
    if record.has_buttons:
        post = Post(text, buttons=[trouble.ways_on(sight, now, say)])
        record.look = look_of(post)
        is_silent = is_known or rt.settings.is_quiet_at(say.now)
        post = replace(post, reply_to=record.reply_to, silent=is_silent)
        place, priority = (typed.place, None) if typed else (Place(), Priority.PUSH)
        post_queue.add(rt, TROUBLE, order.id, place, post, priority=priority)
    record.save(rt)


def _announce(rt: Runtime, order: Message, text: str) -> bool:
    """Log trouble with an order that was not typed here. Return whether a post is still to be made.

    Where no tap would be heard, it is an alert like any other.
    """
    title, _, body = text.partition("\n")
    title, body = title.partition(" ")[2].rstrip("."), f"{body}\n\n{order.id}".strip()
    if listening.state(rt) != "off":
        return log_alert(rt, title, body, source=_SOURCE)
    rt.alert(title, body, source=_SOURCE)
    return False


def _show(rt: Runtime, record: TroublePost, post: Post) -> None:
    if (look := look_of(post)) != record.look and record.has_buttons:
        # If it has not left yet, it makes a sound only while it asks for something.
        is_silent = not post.buttons or rt.settings.is_quiet_at(rt.now())
        edited = replace(post, reply_to=record.reply_to, silent=is_silent)
        post_queue.edit(rt, TROUBLE, record.subject, edited, soon=True)
    record.look = look
    record.save(rt)
