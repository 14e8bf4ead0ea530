"""Running an agent's state table against the store: gather the facts, advance, do what follows."""

from pathlib import Path

from relay import frames
from relay.features.agents import store, wording
from relay.features.agents.adapters.base import transcript_tail
from relay.features.agents.model import Agent
from relay.features.agents.turns import (
    Act,
    Effect,
    Event,
    Facts,
    Offer,
    Offered,
    Phase,
    Stage,
    Standing,
    advance,
)
from relay.features.messages import brake, cancellation, handover, progress, replies
from relay.features.messages import store as messages
from relay.features.messages.model import Message
from relay.features.messages.store import Selection
from relay.features.questions import approvals
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.states import Activity
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.store.files import make_private_folder
from relay.system.logs import log


def drive(rt: Runtime, name: str, event: Event) -> list[Effect]:
    """Commit what an event changes. Return its effects, of which those on the program remain."""
    with rt.db.transaction():
        if (agent := store.get(rt, name)) is None:
            return []
        before, facts = agent.standing, _facts(rt, agent)
        agent.standing, effects = advance(before, event, facts)
        for effect in effects:
            log.info(f"agent.{effect.act.name.lower()}", agent=name, message_id=effect.id)
            _carry_out(rt, agent, effect)
        if agent.standing != before:
            store.save(rt, agent)
            _report_activity(rt, agent.standing)
        if offer := agent.standing.offer:
            _report_unproven(rt, agent.standing, offer, facts)
        if before.requests and not agent.standing.requests:
            approvals.prompt_over(rt, name)
        _watch_steps(rt, agent, facts)
    return effects


def offered(rt: Runtime, agent: Agent, message_id: str) -> Offered:
    """Say what a prompt that names this message may begin."""
    found = handover.find_untaken(rt, message_id)
    if found is None or handover.is_being_read(rt, message_id) or brake.is_paused(rt):
        return Offered(message_id, is_free=False)
    message = found.message
    is_its_own = (message.to_agent or rt.settings.default_agent) == agent.name
    by_owner = message.sender == OWNER.name
    return Offered(message_id, is_its_own, message.is_command, by_owner, message.re)


def _selection(agent: Agent, *types: MessageType, waking: bool = False) -> Selection:
    return Selection(types, agent=agent.name, unaddressed=False, waking=waking)


def _facts(rt: Runtime, agent: Agent) -> Facts:
    standing = agent.standing
    held = [
        found for order in standing.orders if (found := messages.get(rt, order)) and found.is_open
    ]
    still_open = {message.id for message in held}
    if (offer := standing.offer) and messages.place_in_queue(rt, offer.id):
        still_open.add(offer.id)
    taken = messages.orders_taken_by(rt, agent.name) if standing.in_turn else []
    fetched = [message for message in taken if (message.taken_at or 0) >= standing.turn_began]
    return Facts(
        now=rt.now(),
        open=frozenset(still_open),
        fetched=frozenset(message.id for message in fetched),
        stopping=frozenset(message.id for message in held + fetched if message.stop_requested),
        awaits_results=_awaits_results(rt, agent, held + fetched),
        next=_next(rt, agent) if standing.phase is Phase.IDLE else None,
        offer_was_read=bool(
            offer and wording.mark(offer.id).encode() in transcript_tail(agent.seat)
        ),
    )


def _awaits_results(rt: Runtime, agent: Agent, held: list[Message]) -> bool:
    """Orders that it gave before it took any of these are no reason to leave these unanswered."""
    if not held:
        return False
    since = min(message.taken_at or 0 for message in held)
    if any(order.created_at >= since for order in messages.orders_given_by(rt, agent.name)):
        return True
    return messages.next_untaken(rt, _selection(agent, MessageType.RESULT)) is not None


def _next(rt: Runtime, agent: Agent) -> str | None:
    for found in handover.each_untaken(rt, _selection(agent, waking=True)):
        if found.message.sent_at >= agent.named_at or found.message.to_agent is None:
            return found.message.id
        _set_aside(rt, agent, found.message.id, "its name has passed to another project")
    return None


def _carry_out(rt: Runtime, agent: Agent, effect: Effect) -> None:
    match effect.act:
        case Act.TAKE:
            handover.take(rt, effect.id)
        case Act.CONFIRM_STOP:
            cancellation.confirm_stop(rt, effect.id)
        case Act.ANSWER:
            replies.answer(rt, messages.find(rt, effect.id), effect.text)
        case Act.STALL:
            trouble = rt.health.parts.get(f"agent {agent.name}")
            cause = f" ({trouble.problem})" if trouble and trouble.problem else ""
            _stall(rt, agent, effect.id, effect.text + cause)
        case Act.SET_ASIDE:
            _set_aside(rt, agent, effect.id, effect.text)


def _set_aside(rt: Runtime, agent: Agent, message_id: str, why: str) -> None:
    messages.pass_over(rt, message_id)
    _stall(rt, agent, message_id, f"{why}. The message stays for `relay recv --as {agent.name}`")


def _stall(rt: Runtime, agent: Agent, message_id: str, why: str) -> None:
    message, why = messages.find(rt, message_id), excerpt(rt.redact(why), 400)
    if not message.is_command:
        progress.report_trouble(rt, message_id, f"{agent.name}: {why}")
        return
    if message.activity == Activity.STALLED:
        return
    words = rt.redact(agent.standing.last_words) if message.taken_at else ""
    progress.set_activity(rt, message_id, Activity.STALLED, why)
    replies.update(rt, message, wording.stall(why, words))
    rt.alert(
        f"Order {message_id[:8]} for {rt.settings.here}/{agent.name} has stalled",
        f"{message_id} ({excerpt(message.text)}): {why}.\n\n"
        f"It stays open for a reply. `relay stop {message_id}` ends it.",
        source="relay:agents",
        once=f"stalled:{message_id}",
    )


def _report_activity(rt: Runtime, standing: Standing) -> None:
    for order, stage in standing.orders.items():
        if stage is Stage.PARKED:
            progress.set_activity(rt, order, Activity.WORKING, "it waits for work that it began")
        elif stage is not Stage.STALLED and standing.phase is Phase.BLOCKED:
            waits_for = "; ".join(standing.requests.values()) or "an answer at its keyboard"
            progress.set_activity(rt, order, Activity.BLOCKED, waits_for)
        elif stage is not Stage.STALLED:
            progress.set_activity(rt, order, Activity.WORKING)


def _report_unproven(rt: Runtime, standing: Standing, offer: Offer, facts: Facts) -> None:
    """An order whose prompt hook was lost is not taken, but its sender should see it being done."""
    if standing.in_turn and facts.offer_was_read and standing.turn_began >= offer.at:
        note = "its prompt hook has not confirmed this"
        progress.set_activity(rt, offer.id, Activity(standing.phase.value), note)
    elif messages.find(rt, offer.id).activity in (Activity.WORKING, Activity.BLOCKED):
        progress.set_activity(rt, offer.id, None)


def _watch_steps(rt: Runtime, agent: Agent, facts: Facts) -> None:
    """The hook of a tool call does nothing at all, unless a file names its conversation."""
    standing = agent.standing
    flag = Path(rt.paths.state, frames.WATCHED_FOLDER, agent.seat.conversation)
    if standing.requests or facts.stopping.intersection(standing.orders_in_turn):
        make_private_folder(flag.parent)
        flag.touch()
    else:
        flag.unlink(missing_ok=True)
