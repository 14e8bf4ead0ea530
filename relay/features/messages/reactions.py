"""How the owner sees what became of a 명령: a reaction on its line, or a note in reply to it."""

from relay.features.messages.lines import LINE
from relay.features.messages.model import Message
from relay.protocol.states import State
from relay.runtime import Runtime
from relay.telegram import outbox
from relay.telegram.outbox import Kind, Priority
from relay.telegram.post import Place, Post

# The subject of both is a message's id. `TYPED` is the owner's `/send`, which is not its line.
NOTE, TYPED = Kind("note", Priority.ANSWER), Kind("typed", Priority.ANSWER)
_EMOJI = {State.WAITING: "👀", State.COMPLETED: "👍", State.FAILED: "👎"}


def show(rt: Runtime, message: Message) -> None:
    """Call it when a message has been taken or has ended. Only the line's poster can react."""
    if message.is_command and (message.taken_at or message.status.state is not State.WAITING):
        outbox.react(rt, LINE, message.id, _EMOJI[message.status.state])


def note(rt: Runtime, message: Message, text: str) -> None:
    """Reply to what the owner typed to give this message, or else write in the private chat."""
    typed = [*outbox.posted(rt, TYPED, message.id), *outbox.posted(rt, LINE, message.id)]
    place, number = typed[0][:2] if typed else (Place(), None)
    outbox.add(rt, NOTE, message.id, place, Post(text, reply_to=number))
