"""The reaction on a 명령's line, by which the owner sees at a glance what became of it."""

from relay.features.messages.lines import LINE
from relay.features.messages.model import Message
from relay.protocol.states import State
from relay.runtime import Runtime
from relay.telegram import outbox

_EMOJI = {State.WAITING: "👀", State.COMPLETED: "👍", State.FAILED: "👎"}


def show(rt: Runtime, message: Message) -> None:
    """Call it when a message has been taken or has ended. Only the line's poster can react."""
    if message.is_command and (message.taken_at or message.status.state is not State.WAITING):
        outbox.react(rt, LINE, message.id, _EMOJI[message.status.state])
