"""How the owner follows a 명령 in the chat: a reaction on its line, a note, and its updates."""

from relay.features.messages import store
from relay.features.messages.lines import layout
from relay.features.messages.lines.layout import LINE, gist
from relay.features.messages.model import Manner, Message
from relay.features.messages.orders.wording import shown_update
from relay.protocol.devices import OWNER
from relay.protocol.states import State
from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT
from relay.telegram import post_queue
from relay.telegram.post import Place, Post
from relay.telegram.post_queue import Kind, Posted, Priority

# The subject of both is a message's id. `TYPED` is the owner's `/send`, which is not its line.
NOTE, TYPED = Kind("note", Priority.ANSWER), Kind("typed", Priority.ANSWER)
_EMOJI = {State.WAITING: "👀", State.COMPLETED: "👍", State.FAILED: "👎"}
# The subject of both is the 명령's id. The feature `conversation` draws the card.
CARD = Kind("card", Priority.EDIT)
UPDATES = Kind("updates", Priority.LINE, part="queued lines")
SHOWN = 6
# In characters, each up to two UTF-16 units. All the updates shown fit one message.
_EARLIER, _LATEST = 160, 1000


def is_given_here(order: Message) -> bool:
    """Whether the owner gave it in this device's chat, or on its page."""
    return order.sender == OWNER.name and order.is_from_here


def asked_at(rt: Runtime, order: Message) -> Posted | None:
    """Return the owner's own message, if they gave this order in a chat that is heard here."""
    typed = layout.typed_at(rt, order.id) if is_given_here(order) else None
    return typed if typed and typed.place.bot in ("", CHAT_BOT) else None


def react(rt: Runtime, message: Message) -> None:
    """Call it when a message has been taken or has ended. Only the line's poster can react."""
    if message.is_order and (message.taken_at or message.status.state is not State.WAITING):
        # It is the only sign that the model has a correction.
        soon = message.manner is Manner.JOINS and message.is_in_progress
        # And 👀 on the owner's own words is false once the work has ended.
        soon |= is_given_here(message) and not message.is_unfinished
        post_queue.react(rt, LINE, message.id, _EMOJI[message.status.state], soon=soon)


def note(rt: Runtime, message: Message, text: str) -> None:
    """Reply to what the owner typed to give this message, or else write in the private chat."""
    typed = [*post_queue.posted(rt, TYPED, message.id), *post_queue.posted(rt, LINE, message.id)]
    place, number = typed[0][:2] if typed else (Place(), None)
    post_queue.add(rt, NOTE, message.id, place, Post(text, reply_to=number))


def note_refused_cancel(rt: Runtime, order: Message) -> None:
    if order.is_unfinished and (asked_at(rt, order) or post_queue.posted(rt, TYPED, order.id)):
        words = rt.tr("That was too late to cancel: {agent} has begun.", agent=order.target)
        note(rt, order, f"{words}\n/stop_{order.id}")


def show_update(rt: Runtime, update: Message) -> None:
    """Bring the message up to date. Call it in the transaction that has stored `update`.

    An order's card shows its updates in place of this message, if the card was there first.
    """
    subject = str(update.re)
    order = store.get(rt, subject)
    is_for_owner = order and order.is_unfinished and update.recipient == OWNER.name
    if is_for_owner and post_queue.has(rt, CARD, subject) and not has_updates_post(rt, subject):
        return
    thread = store.thread(rt, subject)
    *earlier, _ = [each for each in thread if each.is_update and each.target == update.target]
    about = gist(rt, order.chat_text, 40) if order else subject
    rows = [f"{update.header(rt.settings.table)} ↳ {about}"]
    if hidden := len(earlier[: 1 - SHOWN]):
        rows.append(rt.tr("({count} earlier)", count=hidden))
    rows += [
        f"· {gist(rt, shown_update(rt.tr, each.text), _EARLIER)}" for each in earlier[1 - SHOWN :]
    ]
    rows.append(f"· {gist(rt, shown_update(rt.tr, update.text), _LATEST)}")

    reply_to = typed.number if (typed := layout.typed_order(rt, update)) else None
    post = Post("\n".join(rows), reply_to=reply_to, silent=True)
    if has_updates_post(rt, subject):
        post_queue.edit(rt, UPDATES, subject, post)
    else:
        post_queue.add(rt, UPDATES, subject, layout.place_of(rt, update), post)


def has_updates_post(rt: Runtime, order_id: str) -> bool:
    return post_queue.has(rt, UPDATES, order_id)
