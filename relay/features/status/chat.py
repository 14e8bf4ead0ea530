"""`/status` and `/pending`: short lines and no columns, for a phone."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.messages.api import chat_entry
from relay.features.status.operations import DeviceStatus, PeerStatus, status
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.text import excerpt


def _status(context: Context, said: Said) -> str:
    found = call(status, context, {})
    here = context.rt.settings.table.party(found.device or "")
    uptime = found.since(found.daemon_started)
    lines = [
        f"{here.emoji} {here.name} · relay {found.version} · up {uptime}",
        f"{found.open_count} open · {found.untaken} untaken · {found.queued_lines} to post",
        "",
        *(_peer(found, peer) for peer in found.peers),
    ]
    problems = [f"{brake}. /resume" for brake in found.brakes()] + found.problems()
    for peer in found.peers:
        problems += [f"{peer.name}: {peer.problem}"] if peer.problem else []
        problems += [f"{difference.text}. {difference.fix}" for difference in peer.drift]
    return "\n".join([*lines, "", *(f"⚠️ {excerpt(problem, 300)}" for problem in problems)])


def _peer(found: DeviceStatus, peer: PeerStatus) -> str:
    facts = [f"seen {found.since(peer.last_seen)} ago" if peer.last_seen else "never seen"]
    facts += ["stopped"] if peer.stopped else [peer.lane] if peer.lane else []
    facts += [f"{peer.backlog} waiting"] if peer.backlog else []
    return f"{peer.emoji} {peer.name}: {' · '.join(facts)}"


def _pending(context: Context, said: Said) -> str:
    found = call(status, context, {})
    now = found.now.timestamp()
    blocks = [f"Open commands: {found.open_count}"]
    blocks += [chat_entry(order, now, with_actions=True) for order in found.open_commands]
    if found.failed_commands:
        blocks.append("Failed in the last 7 days:")
        blocks += [chat_entry(order, now, with_actions=True) for order in found.failed_commands]
    return "\n\n".join(blocks)


CHAT: ChatPart = ChatPart(
    commands=[
        Command("status", "How this device and its peers are doing", _status),
        Command("pending", "Open questions, and open and failed commands", _pending),
    ]
)
