"""A 명령's thread: the updates, notices and further commands that name it in `re`."""

from relay.features.messages import store
from relay.features.messages.model import Message
from relay.protocol.addresses import Address
from relay.runtime import Runtime


def is_from_worker(command: Message, message: Message) -> bool:
    """Whether a message of the thread goes back to whoever gave the 명령."""
    return message.target == command.source and message.sender == command.recipient


def complete(command: Message, source: Address, target: Address) -> tuple[Address, Address]:
    """Give bare devices the agents that they stand for in this 명령's thread."""
    for speaker, listener in (command.target, command.source), (command.source, command.target):
        if _may_mean(source, speaker) and _may_mean(target, listener):
            return _with_agent(source, speaker), _with_agent(target, listener)
    return source, target


def follow_up_target(rt: Runtime, message: Message) -> tuple[Address, str] | None:
    """Return the worker and the first 명령 of the thread that a message belongs to, if any."""
    first, seen = message, {message.id}
    while first.re not in seen and (earlier := store.get(rt, first.re)):
        first = earlier
        seen.add(first.id)
    if not first.is_command:
        return None
    # An order that named no agent has since been answered by one.
    is_worker = message is not first and message.sender == first.recipient
    return _with_agent(first.target, message.source) if is_worker else first.target, first.id


def _may_mean(given: Address, party: Address) -> bool:
    agents = given.agent, party.agent
    return given.device == party.device and (None in agents or given.agent == party.agent)


def _with_agent(given: Address, party: Address) -> Address:
    return given if given.agent else Address(given.device, party.agent)
