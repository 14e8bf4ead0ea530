"""`/board`."""

from relay.faces.chat.part import PEER_SECONDS, ChatPart, Command, Said
from relay.features.board.operations import overview
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.text import excerpt


def _board(context: Context, said: Said) -> str:
    found = call(overview, context, {}, timeout=PEER_SECONDS)
    return "\n".join(excerpt(line.lstrip("# "), 160) for line in found.text.splitlines())


CHAT: ChatPart = ChatPart(commands=[Command("board", "The work board", _board)])
