"""The buttons on cards and on trouble, and `/watch`."""

from relay.errors import RelayError
from relay.faces.chat.part import ChatPart, Command, Said, Tap
from relay.features.agents import api as agents
from relay.features.conversation import routing
from relay.features.conversation.progress import cards, sight, store, trouble, troubles
from relay.features.conversation.progress.store import TROUBLE, WATCH, TroublePost, Watch
from relay.features.conversation.progress.wording import Wording
from relay.features.messages.api import CARD, Message, get_message, go_on, stop
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.addresses import Address, parse_address
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.telegram import post_queue
from relay.telegram.post import Button, Place, Post

_MOST_LISTED = 25


def _on_order(context: Context, tap: Tap) -> str | None:
    """The post that was tapped says which order is meant, so no data can name another."""
    rt, about = context.rt, dict(tap.subjects)
    order = get_message(rt, about.get(TROUBLE.name) or about.get(CARD.name))
    if order and order.is_unfinished and not order.stop_requested:
        if TROUBLE.name in about:
            with store.lock(rt):
                return _on_trouble(context, tap, order)
        if tap.data == "stop":
            return _stop(context, order)
    return _stale(rt)


def _on_trouble(context: Context, tap: Tap, order: Message) -> str | None:
    rt, say = context.rt, Wording.of(context.rt)
    [seen], record = sight.gather(rt, [order]), TroublePost.every(rt).get(order.id)
    now, route = trouble.find(seen, say.now), tap.place.route(rt.settings)
    is_newest = tap.number == post_queue.newest_number(rt, route, TROUBLE.name, order.id)
    if not (record and now and is_newest) or record.asked or record.key != now.key:
        return _stale(rt)
    verb, _, key = tap.data.partition(":")
    ways = [each.data for each in trouble.ways_on(seen, now, say)]
    heirs = troubles.heirs(rt, str(order.target))
    heir = next((each for each in heirs if fingerprint(each) == key), None)
    if f"order:{'hand' if verb in ('to', 'back') else verb}" not in ways:
        return _stale(rt)
    if verb == "stop":
        return _stop(context, order)
    if verb == "hand" and not heirs:
        return rt.tr("No other agent can take it now.")
    if verb == "to" and heir is None:
        return rt.tr("That agent cannot take it now.")
    if verb == "go":
        call(go_on, context, {"id": order.id})
        record.asked = rt.tr("▶️ You asked it to go on.")
    elif verb == "to":
        call(go_on, context, {"id": order.id, "with": heir})
        record.asked = rt.tr("↪️ You asked {agent} to take over.", agent=heir)
    record.is_choosing = verb == "hand"
    troubles.refresh(rt, record, seen, say)
    return None


def _stop(context: Context, order: Message) -> str:
    is_stopped = call(stop, context, {"id": order.id}).stopped
    return context.rt.tr("Stopped.") if is_stopped else context.rt.tr("Stopping it.")


def _stale(rt: Runtime) -> str:
    return rt.tr("That no longer applies, so nothing was done.")


def _watch(context: Context, said: Said) -> Post | str:
    rt, say = context.rt, Wording.of(context.rt)
    if said.sent.chat_id < 0:
        raise RelayError(rt.tr("/watch works only in the private chat."))
    if not (said.rest.strip() or said.replied or said.address):
        return _watchable(rt)
    address = routing.agent_reached(context, said, said.rest.strip())
    if address not in routing.known_agents(rt):
        raise RelayError(rt.tr("no agent is known as {agent}. See /agents.", agent=address))
    return Post(_begin(rt, address, said.place), buttons=[[cards.stop_watching(str(address), say)]])


def _watchable(rt: Runtime) -> Post | str:
    watched, known = Watch.every(rt), routing.known_agents(rt)
    buttons = [
        Button(rt.tr("Stop watching {agent}", agent=each), f"watch:off:{fingerprint(each)}")
        for each in watched
    ]
    buttons += [
        Button(rt.tr("Watch {agent}", agent=each), f"watch:on:{fingerprint(str(each))}")
        for each, entry in known.items()
        if entry.is_running and entry.engine != "hook" and str(each) not in watched
    ]
    if not buttons:
        return rt.tr("No agent is running.")
    text = rt.tr("A watched agent shows here what it does at its keyboard.")
    return Post(text, buttons=[[each] for each in buttons[:_MOST_LISTED]])


def _unwatch(context: Context, said: Said) -> str:
    rt, named = context.rt, said.rest.strip()
    is_of_one = named or said.address
    meant = [str(routing.agent_reached(context, said, named))] if is_of_one else Watch.every(rt)
    ended = [words for each in meant if (words := _end(rt, each))]
    return "\n".join(ended) or rt.tr("Nothing was being watched.")


def _on_watch(context: Context, tap: Tap) -> str:
    rt, (verb, _, key) = context.rt, tap.data.partition(":")
    if verb == "off":
        ended = (_end(rt, each) for each in Watch.every(rt) if fingerprint(each) == key)
        return next(ended, None) or _stale(rt)
    address = routing.agent_by_key(rt, key)
    if verb == "on" and tap.place.route(rt.settings).chat_id > 0 and address:
        return _begin(rt, address, tap.place)
    return _stale(rt)


def _begin(rt: Runtime, address: Address, place: Place) -> str:
    with store.lock(rt), rt.db.transaction():
        if str(address) not in Watch.every(rt):
            Watch(subject=str(address), place=str(place), since=rt.now()).save(rt)
        agents.watch(rt, address, is_on=True)
    return rt.tr("👁 You now see here what {agent} does at its keyboard.", agent=address)


def _end(rt: Runtime, address: str) -> str | None:
    words = rt.tr("{agent} is no longer watched.", agent=address)
    with store.lock(rt), rt.db.transaction():
        if (watch := Watch.every(rt).get(address)) is None:
            return None
        if watch.look:
            post_queue.edit(rt, WATCH, address, Post(words, silent=True), soon=True)
        watch.delete(rt)
        if rt.settings.table.get(address.partition("/")[0]):
            agents.watch(rt, parse_address(address, rt.settings.table), is_on=False)
    return words


CHAT: ChatPart = ChatPart(
    commands=[
        Command("watch", phrase("Follow what an agent does at its keyboard"), _watch, acts=True),
        Command("unwatch", "", _unwatch, acts=True, in_menu=False),
    ],
    kinds=[CARD, TROUBLE, WATCH],
    taps={"order": _on_order, "watch": _on_watch},
)
