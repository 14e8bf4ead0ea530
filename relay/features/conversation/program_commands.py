"""`/clear`, `/compact` and `/model`, which become commands for an agent's program."""

from functools import partial

from relay.errors import UsageError
from relay.faces.chat.conversation import ANSWER
from relay.faces.chat.part import Answer, ChatPart, Command, Said, Tap
from relay.features.conversation import orders, routing, rules
from relay.features.conversation.orders import OrderDraft
from relay.features.messages.api import get_message
from relay.operations.context import Context
from relay.protocol.addresses import Address
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.telegram import post_queue
from relay.telegram.post import Button, Post

_MOST_MODELS = 20


def _run(name: str, context: Context, said: Said) -> Answer:
    rt, (word, rest) = context.rt, rules.first_word(said.rest)
    # Passed on as an argument, an address would let the command act on another agent.
    is_named = not said.address and rules.is_address(word, routing.situation(rt, said))
    arguments = (rest if is_named else said.rest).strip()
    if name == "clear" and arguments:
        raise UsageError(rt.tr("/clear takes only an agent's address, so nothing was done."))
    to = routing.agent_reached(context, said, word if is_named else "")
    orders.check_commandable(rt, to)
    if name == "model" and not arguments:
        return _offer_models(rt, to)
    text, pieces = f"/{name} {arguments}".strip(), [*said.pieces]
    orders.give(
        rt, OrderDraft(id=context.id, to=to, text=text, place=said.place, pieces=pieces, at=said.at)
    )
    return None


def _offer_models(rt: Runtime, to: Address) -> Answer:
    entry = routing.known_agents(rt)[to]
    rows = [[Button(name, f"model:{fingerprint(to, name)}")] for name in entry.usage.models]
    if not rows:
        return rt.tr("{address} has not listed its models. Write /model and a name.", address=to)
    question = rt.tr("Which model should {address} use in this conversation?", address=to)
    if current := entry.usage.model:
        question += " " + rt.tr("It uses {model} now.", model=current)
    return Post(question, buttons=rows[:_MOST_MODELS])


def _model_tapped(context: Context, tap: Tap) -> str | None:
    """The order takes the id that the list is posted under, so a second tap gives none."""
    rt = context.rt
    offered = {
        fingerprint(to, name): (to, name)
        for to, entry in routing.known_agents(rt).items()
        for name in entry.usage.models
    }
    listed = dict(tap.subjects).get(ANSWER.name)
    if tap.data not in offered or listed is None or get_message(rt, listed):
        return rt.tr("That list is out of date, so nothing was done. Send /model again.")
    to, name = offered[tap.data]
    given = OrderDraft(
        id=listed, to=to, text=f"/model {name}", place=tap.place, pieces=[tap.sent], at=rt.now()
    )
    with rt.db.transaction():
        orders.give(rt, given)
        post_queue.edit(rt, ANSWER, listed, Post(f"{to}: {given.text}"), soon=True)
    return None


CHAT: ChatPart = ChatPart(
    commands=[
        Command(name, description, partial(_run, name), acts=True)
        for name, description in {
            "clear": phrase("Have the agent start a new conversation"),
            "compact": phrase("Have the agent shorten its conversation"),
            "model": phrase("Change the agent's model"),
        }.items()
    ],
    taps={"model": _model_tapped},
)
