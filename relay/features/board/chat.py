"""`/board` and `/queue`."""

from relay.faces.chat.part import PEER_SECONDS, ChatPart, Command, Said
from relay.features.board import digest, requests
from relay.features.board.matching import Opening
from relay.features.board.operations import overview
from relay.features.board.settings import home_of, is_kept_here
from relay.features.board.staff import Staff
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.devices import fold
from relay.protocol.language import phrase
from relay.protocol.text import excerpt


def _board(context: Context, said: Said) -> str:
    found = call(overview, context, {}, timeout=PEER_SECONDS)
    return "\n".join(excerpt(line.lstrip("# "), 160) for line in found.text.splitlines())


def _queue(context: Context, said: Said) -> str:
    rt, staff = context.rt, Staff(context.rt)
    agents, home = staff.candidates({}), home_of(rt.settings)
    roles = sorted({role for agent in agents for role in agent.roles})
    known = [rt.tr("The roles are: {roles}.", roles=", ".join(roles))] * bool(roles)
    words = said.rest.split(maxsplit=1)
    if len(words) < 2 or said.files:
        return "\n".join([rt.tr("Send /queue, a role, and what to do, with no file."), *known])
    if not (home or is_kept_here(rt)):
        return rt.tr("The board is in a synced folder, so its settings must name its home device.")
    role = fold(words[0])
    requests.send(rt, context.id, role, said.marked(words[1]))
    lines = [rt.tr("Queued for {role}.", role=role)]
    if home and not staff.is_awake(home):
        lines.append(rt.tr("It reaches the board when {device} wakes.", device=home))
    if why := digest.why_unmatched(rt, Opening(context.id, role=role), agents):
        lines += [why, *known * (role not in roles)]
    return "\n".join(lines)


CHAT: ChatPart = ChatPart(
    commands=[
        Command("board", phrase("The work board"), _board),
        Command("queue", phrase("Queue work for a role"), _queue, acts=True),
    ]
)
