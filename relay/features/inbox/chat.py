"""`/inbox`."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.inbox.operations import list_inboxes
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.language import phrase
from relay.protocol.text import excerpt

ENVELOPES = 3


def _inbox(context: Context, said: Said) -> str:
    rt, blocks = context.rt, []
    for each in call(list_inboxes, context, {"limit": ENVELOPES}).inboxes:
        away = " " + rt.tr("(lives on {device})", device=each.device) if each.device else ""
        counts = rt.tr(
            "{incoming} incoming · {failed} failed", incoming=each.incoming, failed=each.failed
        )
        lines = [f"{each.agent}{away}: {counts}"]
        for envelope in each.envelopes:
            mark = "⚠️" if envelope.folder == "failed" else "•"
            about = excerpt(envelope.problem or envelope.summary, 80)
            lines.append(f"{mark} {excerpt(envelope.topic or envelope.file, 40)}: {about}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) or rt.tr("No agent has an inbox on this device.")


CHAT: ChatPart = ChatPart(commands=[Command("inbox", phrase("The agents' inboxes"), _inbox)])
