"""`/checks`."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.checks.operations import list_checks
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.times import span


def _checks(context: Context, said: Said) -> str:
    now, lines = context.rt.now(), []
    for check in call(list_checks, context, {"everywhere": True}).checks:
        last = f"{span(now - check.last_ping.timestamp())} ago" if check.last_ping else "never"
        lines.append(f"{'⚠️ ' * (check.state == 'down')}{check.name}: {check.state}, heard {last}")
    return "\n".join(lines) or "No checks."


CHAT: ChatPart = ChatPart(commands=[Command("checks", "Watched jobs and devices", _checks)])
