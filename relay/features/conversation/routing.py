"""Gathering what the rules need to know of a chat, and keeping what the owner has chosen there."""

from collections.abc import Container

from relay.errors import RelayError
from relay.faces.chat.part import Said
from relay.features.agents.api import RosterEntry, hooks_of, rosters
from relay.features.conversation import errands, rules
from relay.features.conversation.rules import Situation
from relay.features.messages.api import is_reader_waiting, replied_to
from relay.features.notifications.api import notifying_agents
from relay.operations.context import Context
from relay.protocol.addresses import Address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.telegram import topics
from relay.telegram.post import SentPost

# The kinds of post whose subject starts with an agent's address.
_ABOUT_AN_AGENT = ("watch", "topic", "screen")
_STARTED = "conversation.started"


def agent_reached(context: Context, said: Said, named: str = "") -> Address:
    """Return the agent that a command such as `/diff` is about, or raise RelayError.

    `named` is a word of the command that is an address or an agent's name, if it has one.
    """
    rt, known = context.rt, situation(context.rt, said)
    if said.address:
        found = [said.address]
    elif named:
        found = rules.addresses_meant(named, known)
    else:
        found = [each.to for each in rules.decide("", known).choices]
    if found[1:]:
        raise RelayError(
            rt.tr(
                "that could be {addresses}. Reply to a message of the one you mean, or pick it "
                "with /use.",
                addresses=", ".join(map(str, found)),
            )
        )
    if found[0].agent is None:
        raise RelayError(
            rt.tr("that reaches no agent. Reply to a message of one, or pick one with /use.")
        )
    # A mistyped name must not become the address of what the owner writes next.
    if found[0] in known.agents and (named or known.replied or known.topic):
        note_addressed(rt, said.sent, found[0], said.at)
    return found[0]


def situation(rt: Runtime, said: Said) -> Situation:
    agents = {address: entry.is_running for address, entry in known_agents(rt).items()}
    used = rt.db.recall(_key("used", said.sent))
    last, at = rt.db.recall(_key("last", said.sent), (None, 0))
    started, started_at = rt.db.recall(_key("started", said.sent), (None, 0))
    if started and _may_exist(rt, _stored(rt, started), agents):
        last, at = started, started_at
    about = [subject.split()[0] for kind, subject in said.subjects if kind in _ABOUT_AN_AGENT]
    about += notifying_agents(rt, said.subjects)
    about += errands.addresses_in(rt, said.subjects)
    topic = said.place.thread and topics.name_of(rt.db, said.sent, said.place.thread)
    return Situation(
        rt.settings.table,
        rt.settings.require_device(),
        agents,
        replied=[_stored(rt, each) for each in about] or [*replied_to(rt, said)],
        topic=_stored(rt, topic) if topic else None,
        used=_stored(rt, used) if used else None,
        default=unaddressed_taker(rt),
        last=_stored(rt, last) if last else None,
        last_age=said.at - at,
    )


def known_agents(rt: Runtime) -> dict[Address, RosterEntry]:
    return {
        Address(device, entry.name): entry
        for device, roster in rosters(rt).items()
        for entry in roster.agents
    }


def agent_by_key(rt: Runtime, key: str) -> Address | None:
    """A button's data holds 64 bytes, so it names an agent by its address's fingerprint."""
    return next((each for each in known_agents(rt) if fingerprint(str(each)) == key), None)


def unaddressed_taker(rt: Runtime) -> Address | None:
    """Return where an order goes that names no agent, if anything here would take it."""
    here, default = rt.settings.require_device(), rt.settings.default_agent
    if default:
        return Address(here, default if Address(here, default) in known_agents(rt) else None)
    has_hook = any(
        not hook.settings.agent
        and MessageType.ORDER in hook.settings.accepted_types
        and OWNER.name in (hook.senders or [OWNER.name])
        for hook in hooks_of(rt.settings)
    )
    return Address(here) if has_hook or is_reader_waiting(rt) else None


def use(rt: Runtime, chat: SentPost, address: Address | None) -> None:
    rt.db.remember(_key("used", chat), address and str(address))


def note_addressed(rt: Runtime, chat: SentPost, address: Address, at: float) -> None:
    """Record that the owner has picked an agent, in the chat that has this message."""
    if address.agent:
        rt.db.remember(_key("last", chat), (str(address), at))
        rt.db.remember(_key("started", chat), None)


def note_starting(rt: Runtime, chat: SentPost, address: Address) -> None:
    """Like `note_addressed`, but it no longer counts if no such agent comes of it."""
    if address in known_agents(rt):
        note_addressed(rt, chat, address, rt.now())
    else:
        rt.db.remember(_key("started", chat), (str(address), rt.now()))


def note_started(rt: Runtime, address: str) -> None:
    """The answer to a start may come before the roster that names the agent."""
    rt.db.remember(_STARTED, address)


def _may_exist(rt: Runtime, address: Address, agents: Container[Address]) -> bool:
    has_started = address in agents or rt.db.recall(_STARTED) == str(address)
    return has_started or errands.begun_at(rt, "start", address.device) is not None


def _key(what: str, chat: SentPost) -> str:
    return f"conversation.{what}.{chat.bot_id}.{chat.chat_id}"


def _stored(rt: Runtime, address: str) -> Address:
    """Its device may since have been renamed. An order for one that was removed is refused."""
    device, _, agent = address.partition("/")
    return Address(rt.settings.table.party(device).name, agent or None)
