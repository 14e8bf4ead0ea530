"""Deciding who gets which message, and what an agent's program is asked next.

There is one way to take a message, for a named agent as for a hook: `claim` it, give it to the
program, and then record that it was taken or give it back.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from relay.features.agents import prompts, store, tracker, turns
from relay.features.agents.events import Halt, Prompt, Request
from relay.features.agents.model import Agent, Offer
from relay.features.agents.runs import Stage
from relay.features.messages.api import (
    OF_AGENTS,
    Claimant,
    Message,
    Selection,
    Untaken,
    each_untaken,
    find_message,
    is_paused,
    view,
)
from relay.protocol.ids import new_id
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.system import runner

# Some things change no table: a reader that dies, a pane that clears, the end of a pause.
AGAIN_SECONDS = 2.0


@dataclass(frozen=True)
class Reader:
    """A named agent or a hook. It gets the oldest message of its selection that it accepts."""

    selection: Selection
    accepts: Callable[[Message], bool]

    def waiting(self, rt: Runtime, after: int = 0) -> Iterator[Untaken]:
        found = each_untaken(rt, self.selection, after)
        return (each for each in found if self.accepts(each.message))

    def claim(self, rt: Runtime, claimant: Claimant) -> Message | None:
        return next((each.message for each in self.waiting(rt) if claimant.claim(each)), None)


def reader_for(name: str, passed_over: Collection[str] = ()) -> Reader:
    """Return the reader of a named agent, which leaves the messages of some origins waiting."""
    selection = Selection(agent=name, unaddressed=False, waking=True)
    return Reader(selection, lambda message: message.origin not in passed_over)


async def next_request(
    rt: Runtime, agent: Agent, check: Callable[[], None] = lambda: None
) -> Request:
    """Wait until there is something to ask of an agent's program. A prompt is then on offer.

    `check` runs before each look, in a thread, for an adapter to settle an offer that it has lost.
    """

    def look() -> tuple[Request | None, bool]:
        check()
        return _look(rt, agent)

    with rt.db.signal("agents", "runs", "untaken", OF_AGENTS) as changed:
        while True:
            request, is_held_up = await runner.run(look)
            if request:
                return request
            await changed.wait(AGAIN_SECONDS if is_held_up else None)


def _look(rt: Runtime, seen: Agent) -> tuple[Request | None, bool]:
    """Return the request, or else whether there may be one soon with no change in the store."""
    agent = store.get(rt, seen.name)
    if agent is None or agent.seat != seen.seat or not agent.is_running:
        return None, False
    standing, runs = agent.standing, store.live_runs(rt, agent.name)
    if request := turns.stopping(standing, runs, tracker.facts(rt, agent, [])):
        if isinstance(request, Halt) and any(run.order == request.message_id for run in runs):
            request = replace(request, note=prompts.stopped(request.message_id))
        return request, False
    if is_paused(rt):  # A prompt that still waits in the program's queue is taken back.
        return Halt(standing.offer.message_id) if standing.offer else None, False
    if standing.turn or standing.offer or standing.problem:
        return None, False
    owed = next((run.order for run in runs if run.stage is Stage.OWING), None)
    reader = reader_for(agent.name, agent.consent.asked)
    if not (owed or any(reader.waiting(rt))):
        return None, False
    if rt.now() < standing.retry_at or not agent.seat.process.is_alive():
        return None, True
    with rt.db.transaction():
        is_current = (store.get(rt, agent.name), store.live_runs(rt, agent.name)) == (agent, runs)
        prompt = _offer(rt, agent, reader, owed) if is_current else None
    return prompt, True


def _offer(rt: Runtime, agent: Agent, reader: Reader, owed: str | None) -> Prompt | None:
    key, claimant = new_id(), Claimant.lasting(rt, agent.name)
    if owed:
        order = find_message(rt, owed)
        if not order.is_in_progress:
            return None
        prompt = Prompt(key, owed, prompts.reminder(order.id, order.by_owner), False, True)
    elif (message := reader.claim(rt, claimant)) is None:
        return None
    elif message.to_agent and message.sent_at < agent.named_at:
        claimant.give_back(message.id, hook_failed=True)
        why = "its name has passed to another project"
        tracker.tell_of_stall(
            rt, agent, message, f"{why}. The message stays for `relay recv --as {agent.name}`"
        )
        return None
    else:
        text = prompts.for_agent(view(rt, message), moment(rt.now()))
        has_consent = message.by_owner or bool({message.origin, message.id} & agent.consent.given)
        prompt = Prompt(key, message.id, text, message.by_owner, has_consent)
    agent.standing.offer = Offer(key, prompt.message_id)
    store.save(rt, agent)
    return prompt
