"""How a feature declares its part of the chat, and what its handlers are given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from relay.faces.chat.updates import ChatMessage
from relay.feature import Slot
from relay.operations.context import Context
from relay.telegram.outbox import Kind
from relay.telegram.post import Place, Post, Sent

# How long a command may wait for another device. Later ones wait behind it.
PEER_SECONDS = 15.0


class Pass(Enum):
    PASS = "not for this handler"


PASS = Pass.PASS
Answer = str | Post | None


@dataclass(frozen=True)
class Said:
    """What the owner has sent. `rest` is what follows a command.

    `subjects` are the kinds and subjects of the message that this replies to, if they are known.
    """

    text: str
    place: Place
    sent: Sent
    rest: str = ""
    replied: ChatMessage | None = None
    subjects: Sequence[tuple[str, str]] = ()

    @property
    def number(self) -> int:
        return self.sent.number


@dataclass(frozen=True)
class Command:
    """`/name`. If several features declare one, their answers are joined.

    One that `acts` changes something, so in a group it must name its bot.
    """

    name: str
    description: str
    run: Callable[[Context, Said], Answer]
    acts: bool = False
    in_menu: bool = True


@dataclass(frozen=True)
class ChatPart:
    """`replies` are by the kind of post replied to, and `text` gets what nothing else has taken.

    After a crash a handler is called again, with the same `context.id`.
    """

    commands: Sequence[Command] = ()
    kinds: Sequence[Kind] = ()
    replies: Mapping[str, Callable[[Context, Said, str], Answer | Pass]] = field(
        default_factory=dict
    )
    text: Callable[[Context, Said], Answer] | None = None
    help: Callable[[Context], str] | None = None


CHAT = Slot[ChatPart]("chat")
