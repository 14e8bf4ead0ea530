"""`/checks`."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.checks.operations import list_checks
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.language import phrase
from relay.protocol.times import span

_STATES = {
    "new": phrase("new"),
    "up": phrase("up"),
    "late": phrase("late"),
    "down": phrase("down"),
}


def _checks(context: Context, said: Said) -> str:
    rt, lines = context.rt, []
    for check in call(list_checks, context, {"everywhere": True}).checks:
        last = rt.tr("never heard")
        if check.last_ping:
            last = rt.tr("heard {age} ago", age=span(rt.now() - check.last_ping.timestamp()))
        mark = "⚠️ " * (check.state == "down")
        lines.append(f"{mark}{check.name}: {rt.tr(_STATES[check.state])}, {last}")
    return "\n".join(lines) or rt.tr("No checks.")


CHAT: ChatPart = ChatPart(commands=[Command("checks", phrase("Watched jobs and devices"), _checks)])
