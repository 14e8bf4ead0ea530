"""The one post that tells the owner what the queue has done, once nothing on it can run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from relay.features.board.assignments import order_of
from relay.features.board.folder import Board, Damaged
from relay.features.board.items import Item, ItemState
from relay.features.board.matching import Availability, Candidate, Opening
from relay.features.board.staff import Staff
from relay.features.messages.api import Message, absence
from relay.protocol.ids import new_id
from relay.protocol.states import Activity
from relay.protocol.text import LINE_LIMIT, excerpt, for_terminal, split
from relay.runtime import Runtime
from relay.telegram import post_queue
from relay.telegram.post import Place, Post
from relay.telegram.post_queue import Kind, Priority

_POSTS = Kind("board", Priority.LINE)


def why_stuck(rt: Runtime, staff: Staff, order: Message) -> str | None:
    """Say why an unfinished order will not end by itself. One that waits out a limit will."""
    agent = order.target
    if order.activity == Activity.STALLED:
        return rt.tr("It has stalled with {agent}.", agent=agent)
    if not staff.is_awake(order.recipient):
        return rt.tr("It is with {agent}, whose device is out of reach.", agent=agent)
    if order.taken_at is None and order.trouble:
        return rt.tr("It is held up on its way to {agent}.", agent=agent)
    if order.taken_at is None and absence(rt, agent):
        return rt.tr("It waits for {agent}, which is not running.", agent=agent)
    return None


def why_unmatched(rt: Runtime, opening: Opening, agents: Sequence[Candidate]) -> str | None:
    """Say why no agent will come free for an item with a role."""
    role, suited = opening.role, [each for each in agents if opening.suits(each)]
    if any(each.availability is not Availability.AWAY for each in suited):
        return None
    if suited:
        names = ", ".join(str(each.address) for each in suited)
        return rt.tr("It waits for an agent that can work now: {agents}.", agents=names)
    if opening.engine:
        return rt.tr("No {program} agent has the role {role}.", program=opening.engine, role=role)
    return rt.tr("No agent has the role {role}.", role=role)


def why_blocked(rt: Runtime, board: Board, blocker_id: str) -> str:
    with suppress(Damaged):
        if blocker := board.find_plain(blocker_id):
            title = _short(rt, blocker["title"])
            if blocker.finished:
                return rt.tr("It depends on “{title}”, which failed.", title=title)
            return rt.tr("It waits for “{title}”.", title=title)
    return rt.tr("It depends on an item that is missing or damaged.")


def entry(rt: Runtime, item: Item, reasons: Mapping[str, str]) -> str:
    """Return what the digest says of an item. `reasons` are those of the unfinished ones."""
    title, agent = _short(rt, item["title"]), item.holder
    if not item.finished:
        return f"⏸ {title}\n{reasons.get(item.id) or _why_ended(rt, item, agent)}"
    words = _short(rt, item.result.partition("\n")[0], 160)
    if item["outcome"] == "succeeded":
        return f"✅ {title}\n" + rt.tr("{agent} succeeded: {words}", agent=agent, words=words)
    return f"❌ {title}\n" + rt.tr("{agent} failed: {words}", agent=agent, words=words)


def post(rt: Runtime, heading: str, entries: Sequence[str]) -> None:
    """Board text is anyone's, so it goes as plain text."""
    text, silent = rt.redact("\n\n".join([heading, *entries])), rt.settings.is_quiet_at(rt.now())
    parts = [Post(part, silent=silent or n > 0) for n, part in enumerate(split(text, LINE_LIMIT))]
    post_queue.add(rt, _POSTS, new_id(), Place(), *parts)


def _why_ended(rt: Runtime, item: Item, agent: str) -> str:
    if item.state is ItemState.OPEN:
        return rt.tr("It was released.")
    if (order := order_of(rt, item)) and order.status.detail == "cancelled":
        return rt.tr("It was stopped, and stays claimed by {agent}.", agent=agent)
    return rt.tr("It has no result, and stays claimed by {agent}.", agent=agent)


def _short(rt: Runtime, text: str, width: int = 80) -> str:
    return excerpt(rt.redact(for_terminal(text)), width)
