"""`/status` and `/pending`: short lines and no columns, for a phone."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.messages.api import chat_entry
from relay.features.status.operations import DeviceStatus, PeerStatus, status
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.language import phrase
from relay.protocol.text import excerpt
from relay.runtime import Runtime

_LANES = {"mailbox": phrase("mailbox"), "push": phrase("push"), "direct": phrase("direct")}


def _status(context: Context, said: Said) -> str:
    rt, found = context.rt, call(status, context, {})
    here = rt.settings.table.party(found.device or "")
    uptime = rt.tr("up {time}", time=found.since(found.daemon_started))
    lines = [
        f"{here.emoji} {here.name} · relay {found.version} · {uptime}",
        rt.tr(
            "{open} open · {untaken} untaken · {queued} to post",
            open=found.open_count,
            untaken=found.untaken,
            queued=found.queued_lines,
        ),
        "",
        *(_peer(rt, found, peer) for peer in found.peers),
    ]
    problems = [f"{rt.tr(brake)}. /resume" for brake in found.brakes()] + found.problems()
    for peer in found.peers:
        problems += [f"{peer.name}: {peer.problem}"] if peer.problem else []
        problems += [f"{difference.text}. {difference.fix}" for difference in peer.drift]
    return "\n".join([*lines, "", *(f"⚠️ {excerpt(problem, 300)}" for problem in problems)])


def _peer(rt: Runtime, found: DeviceStatus, peer: PeerStatus) -> str:
    seen = rt.tr("seen {age} ago", age=found.since(peer.last_seen))
    facts = [seen if peer.last_seen else rt.tr("never seen")]
    if peer.stopped or peer.lane:
        facts.append(rt.tr("switched off") if peer.stopped else rt.tr(_LANES[str(peer.lane)]))
    facts += [rt.tr("{count} waiting", count=peer.backlog)] if peer.backlog else []
    return f"{peer.emoji} {peer.name}: {' · '.join(facts)}"


def _pending(context: Context, said: Said) -> str:
    rt, found = context.rt, call(status, context, {})
    blocks = [rt.tr("Open orders: {count}", count=found.open_count)]
    blocks += [chat_entry(rt, order, with_actions=True) for order in found.open_commands]
    if found.failed_commands:
        blocks.append(rt.tr("Failed in the last 7 days:"))
        blocks += [chat_entry(rt, order, with_actions=True) for order in found.failed_commands]
    return "\n\n".join(blocks)


CHAT: ChatPart = ChatPart(
    commands=[
        Command("status", phrase("How this device and its peers are doing"), _status),
        Command("pending", phrase("Open questions, and open and failed orders"), _pending),
    ]
)
