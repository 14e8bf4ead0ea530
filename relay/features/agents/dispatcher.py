"""Deciding who gets which message, and what an agent's program is asked next.

There is one way to take a message, for a named agent as for a hook: `claim` it, give it to the
program, and then record that it was taken or give it back.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from relay.features.agents import prompts, store, tracker, turns
from relay.features.agents.events import Add, Command, Halt, Prompt, Request
from relay.features.agents.model import Agent, Offer, Purpose
from relay.features.agents.runs import IN_TURN, Run, Stage
from relay.features.messages.api import (
    OF_AGENTS,
    Claimant,
    Manner,
    Message,
    MessageView,
    Selection,
    Untaken,
    each_untaken,
    find_message,
    get_message,
    is_paused,
    is_to_stop,
    place_in_queue,
    view,
)
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.system import runner

# Some things change no table: a reader that dies, a pane that clears, the end of a pause.
AGAIN_SECONDS = 2.0
_PURPOSES = {Prompt: Purpose.BEGIN, Add: Purpose.ADD, Command: Purpose.COMMAND}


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
    selection = Selection(agent=name, unaddressed=False, waking=True, commands=True)
    return Reader(selection, lambda message: message.origin not in passed_over)


async def next_request(
    rt: Runtime, agent: Agent, check: Callable[[], None] = lambda: None
) -> Request:
    """Wait until there is something to ask of an agent's program. A prompt is then on offer.

    `check` runs before each look, in a thread, for an adapter to settle an offer that it has lost.
    """

    def look() -> tuple[Request | None, bool]:
        check()
        return look_for_request(rt, agent)

    with rt.db.signal("agents", "runs", "untaken", OF_AGENTS) as changed:
        while True:
            request, is_held_up = await runner.run(look)
            if request:
                return request
            await changed.wait(AGAIN_SECONDS if is_held_up else None)


def look_for_request(rt: Runtime, seen: Agent) -> tuple[Request | None, bool]:
    """Return the request, or else whether there may be one soon with no change in the store."""
    if (agent := store.current(rt, seen)) is None or not agent.is_running:
        return None, False
    standing, runs = agent.standing, store.live_runs(rt, agent.name)
    offered = (offer.message_id for offer in standing.offers)
    wanted = {each for each in offered if place_in_queue(rt, each) and not is_to_stop(rt, each)}
    if request := turns.stopping(standing, runs, wanted):
        return request, False
    if is_paused(rt):  # A prompt that still waits in the program's queue is taken back.
        return Halt(standing.offer.message_id) if standing.offer else None, False
    due = next((run for run in runs if run.stage in (Stage.OWING, Stage.DUE)), None)
    if standing.turn or standing.limit:
        due = None
    reader = _reader_now(rt, agent, runs)
    if reader is None or not (due or any(reader.waiting(rt))):
        return None, False
    if (rt.now() < standing.retry_at and not standing.turn) or not agent.seat.process.is_alive():
        return None, True
    with rt.db.transaction():
        is_current = (store.get(rt, agent.name), store.live_runs(rt, agent.name)) == (agent, runs)
        return _offer(rt, agent, reader, due) if is_current else None, True


def _reader_now(rt: Runtime, agent: Agent, runs: list[Run]) -> Reader | None:
    """Return the reader of those messages that the agent can take as it now stands."""
    standing, turn = agent.standing, agent.standing.turn
    reader = reader_for(agent.name, agent.consent.asked)
    if standing.problem or any(not turn or each.turn != turn.id for each in standing.offers):
        return None
    if turn is None:  # A command such as `/model` may be the way out of a limit.
        return replace(reader, accepts=_is_command) if standing.limit else reader
    is_in_turn = any(run.order == turn.handling and run.stage in IN_TURN for run in runs)
    host = get_message(rt, turn.handling) if is_in_turn and turn.takes_additions else None
    if not (host and host.by_owner):
        return None
    offered = {each.message_id for each in standing.offers}
    return replace(
        reader, accepts=lambda each: each.is_addition_to(host) and each.id not in offered
    )


def _is_command(message: Message) -> bool:
    return message.manner is Manner.COMMAND


def _offer(rt: Runtime, agent: Agent, reader: Reader, due: Run | None) -> Request | None:
    claimant, turn = Claimant.lasting(rt, agent.name), agent.standing.turn
    message = find_message(rt, due.order) if due else reader.claim(rt, claimant)
    if message is None or (due and not message.is_in_progress):
        return None
    if not due and message.to_agent and message.sent_at < agent.named_at:
        claimant.give_back(message.id, hook_failed=True)
        why = phrase("its name has passed to another project")
        tracker.tell_of_stall(rt, agent, message, f"{why}: `relay recv --as {agent.name}` has it")
        return None
    shown = view(rt, message)
    if tracker.has_forgotten(rt, agent, message):
        shown.quoted = prompts.forgotten(str(message.replied), message.quoted)
    request = (
        _resumption(rt, agent, due, message, shown) if due else _opening(rt, agent, message, shown)
    )
    purpose = Purpose.RESUME if due else _PURPOSES[type(request)]
    agent.standing.offers.append(
        Offer(request.offer, message.id, purpose, turn.id if turn else None)
    )
    store.save(rt, agent)
    return request


def _opening(
    rt: Runtime, agent: Agent, message: Message, shown: MessageView
) -> Prompt | Add | Command:
    """Return the request for a message that the agent has not seen."""
    if turn := agent.standing.turn:
        return Add(new_id(), message.id, prompts.addition(shown), turn.id)
    if _is_command(message):
        name, *arguments = message.text.removeprefix("/").split(maxsplit=1) or [""]
        return Command(new_id(), message.id, name, *arguments)
    has_consent = message.by_owner or bool({message.origin, message.id} & agent.consent.given)
    text = prompts.for_agent(shown, moment(rt.now()))
    return Prompt(new_id(), message.id, text, message.by_owner, has_consent)


def _resumption(rt: Runtime, agent: Agent, run: Run, order: Message, shown: MessageView) -> Prompt:
    """Return the reminder of a result that is owed, or the prompt to go on."""
    if run.stage is Stage.OWING:
        return Prompt(new_id(), order.id, prompts.reminder(shown), as_user=False, has_consent=True)
    brief = tracker.brief(rt, agent, run) if run.conversation != agent.seat.conversation else ""
    if _is_command(order):  # The model has its instructions already, and cannot run it again.
        shown.text = "The command or skill that your user last ran."
    text = prompts.go_on(shown, run.proof, brief)
    return Prompt(new_id(), order.id, text, as_user=order.by_owner, has_consent=True)
