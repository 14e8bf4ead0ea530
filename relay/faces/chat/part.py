"""How a feature declares its part of the chat, and what its handlers are given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from relay.errors import Crashed, StoreError
from relay.faces.chat.formatting import Formatted
from relay.faces.chat.incoming import ChatMessage, Media
from relay.operations.context import Context
from relay.operations.dispatch import classify
from relay.protocol.addresses import Address
from relay.runtime import Runtime
from relay.telegram.post import Place, Post, SentPost
from relay.telegram.post_queue import Kind

# The timeout of a chat command that calls another device. Later ones wait behind it.
PEER_SECONDS = 15.0


class Pass(Enum):
    PASS = "not for this handler"


PASS = Pass.PASS
Answer = str | Post | None


@dataclass(frozen=True)
class Said:
    """What the owner has sent, in one message or in several `pieces`. `rest` follows a command.

    `subjects` are the kinds and subjects of the message that this replies to, if they are known.
    """

    formatted: Formatted
    place: Place
    pieces: Sequence[SentPost]
    # When it was typed, or last edited.
    at: float
    # Whether later messages from the owner are waiting to be handled.
    is_followed: bool = False
    rest: str = ""
    replied: ChatMessage | None = None
    subjects: Sequence[tuple[str, str]] = ()
    files: Sequence[Media] = ()
    # The part of a message that the owner picked out, and the words of others that came with it.
    quote: str | None = None
    forwarded: str | None = None
    # The address that stood before a command, as in `wsl/api: /diff`.
    address: Address | None = None

    @property
    def text(self) -> str:
        """The words as they were typed, with the marks that the app made into formatting."""
        return self.formatted.marked()

    @property
    def plain(self) -> str:
        """The words without marks. Read commands, addresses and ids from these."""
        return self.formatted.plain

    def marked(self, end: str) -> str:
        """Return an end of `plain`, such as what follows an address, as it was typed."""
        return self.formatted.marked(len(self.plain) - len(end))

    def has_files_of(self, other: "Said") -> bool:
        """Compare files without their ids, since Telegram may give the same file a new one."""
        return [(f.name, f.size) for f in self.files] == [(f.name, f.size) for f in other.files]

    @property
    def sent(self) -> SentPost:
        return self.pieces[0]

    @property
    def number(self) -> int:
        return self.sent.number


@dataclass(frozen=True)
class Tap:
    """The owner's tap. `data` follows the handler's name, and may be forged or stale."""

    data: str
    place: Place
    sent: SentPost
    subjects: Sequence[tuple[str, str]]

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
    """`replies` are by the kind of post replied to, and each `text` in turn gets what is left.

    A tap's handler is named by the start of its button's data, and returns what the app shows.
    `edited` gets a message as it was and as it is. If all pass, the edit counts as a new message.
    After a crash a handler is called again, with the same `context.id`.
    """

    commands: Sequence[Command] = ()
    kinds: Sequence[Kind] = ()
    replies: Mapping[str, Callable[[Context, Said, str], Answer | Pass]] = field(
        default_factory=dict
    )
    taps: Mapping[str, Callable[[Context, Tap], str | None]] = field(default_factory=dict)
    text: Callable[[Context, Said], Answer | Pass] | None = None
    edited: Callable[[Context, Said, Said], Answer | Pass] | None = None
    # The id of the order that a post belongs to, if that is not among the post's subjects.
    order_of: Callable[[Runtime, Sequence[tuple[str, str]]], str | None] | None = None
    # What `/help` opens with, and what it folds away.
    introduction: Callable[[Context], str] | None = None
    help: Callable[[Context], str] | None = None


def parts_of(rt: Runtime) -> list[ChatPart]:
    declared = rt.gather(lambda feature: feature.chat)
    return [part for each in declared for part in ([each] if isinstance(each, ChatPart) else each)]


def explain(rt: Runtime, failure: Exception) -> str:
    """Word a handler's failure for the owner.

    A StoreError is raised again, so that the update stays for when the disk works.
    """
    if isinstance(failure, StoreError):
        raise failure
    if isinstance(error := classify(rt, failure), Crashed):
        return rt.tr("ERROR: this is a fault in relay. See the daemon's log, and please report it.")
    return rt.tr("ERROR: {problem}", problem=rt.tr(error.words))
