"""`/agents`, with buttons to start one, quit one or stop its order, and `/usage`.

The module `starting` handles the taps.
"""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.agents.api import (
    Phase,
    RosterEntry,
)
from relay.features.conversation.progress.wording import Wording
from relay.features.conversation.routing import known_agents
from relay.features.messages.api import get_message
from relay.operations.context import Context
from relay.protocol.addresses import Address
from relay.protocol.language import phrase
from relay.protocol.text import LINE_LIMIT, excerpt, split
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.sync import peers
from relay.telegram.post import Button, Post

_MOST_LISTED, _BAR = 25, 10


def _agents(context: Context, said: Said) -> str | Post:
    rt, say = context.rt, Wording.of(context.rt)
    found = sorted(known_agents(rt).items(), key=lambda pair: not pair[1].is_running)
    if not found:
        return rt.tr("No agent has joined yet. /new starts one.")
    shown = found[:_MOST_LISTED]
    paragraphs = [_paragraph(rt, *pair, say) for pair in shown]
    if more := len(found) - len(shown):
        paragraphs.append(rt.tr("… and {count} more", count=more))
    text = next(split("\n\n".join(paragraphs), LINE_LIMIT))
    return Post(text, buttons=[row for pair in shown if (row := _buttons(rt, *pair))])


def _paragraph(rt: Runtime, address: Address, entry: RosterEntry, say: Wording) -> str:
    lines = [_headline(address, entry, say), f"{entry.engine} · {excerpt(entry.folder, 40)}"]
    if order := get_message(rt, entry.message_id):
        lines.insert(1, say.quote(order.chat_text))
    if entry.problem:
        lines.append(f"⚠️ {say.note(entry.problem)}")
    is_here = address.device == rt.settings.here
    if not (is_here or peers.load(rt.db, address.device).is_awake(say.now)):
        lines.append(rt.tr("💤 {device} seems to be asleep", device=address.device))
    return "\n".join(lines)


def _headline(address: Address, entry: RosterEntry, say: Wording) -> str:
    since = {"agent": address, "time": say.clock(entry.since.timestamp()) if entry.since else ""}
    if not entry.is_running:
        return say.tr("⚪ {agent} is not running", agent=address)
    if entry.activity == Phase.LIMITED and entry.resumes_at:
        until = say.clock(entry.resumes_at.timestamp())
        return say.tr("⏳ {agent} is at its usage limit until {time}", agent=address, time=until)
    if entry.activity == Phase.LIMITED:
        return say.tr("⏳ {agent} has met a usage limit", agent=address)
    if entry.activity == Phase.BLOCKED:
        return say.tr("✋ {agent} is waiting for you · since {time}", **since)
    if entry.activity == Phase.WORKING and entry.since:
        return say.tr("⚙️ {agent} is working · since {time}", **since)
    if entry.activity == Phase.WORKING or entry.message_id:
        return say.tr("⚙️ {agent} is working", agent=address)
    return say.tr("🟢 {agent} is free", agent=address)


def _buttons(rt: Runtime, address: Address, entry: RosterEntry) -> list[Button]:
    # A button's data holds 64 bytes, and an address may not fit.
    key, row = fingerprint(str(address)), []
    if entry.message_id:
        label = rt.tr("Stop {agent}'s order", agent=address)
        row.append(Button(label, f"agents:stop:{entry.message_id}"))
    if not entry.is_running and entry.can_start:
        row.append(Button(rt.tr("Start {agent}", agent=address), f"agents:start:{key}"))
    elif entry.is_running and entry.engine != "hook":
        row.append(Button(rt.tr("Quit {agent}", agent=address), f"agents:quit:{key}"))
    return row


def _usage(context: Context, said: Said) -> str:
    rt, say = context.rt, Wording.of(context.rt)
    paragraphs = [
        "\n".join([" · ".join(filter(None, [str(address), entry.usage.model])), *lines])
        for address, entry in known_agents(rt).items()
        if (lines := _figures(entry, say))
    ]
    return "\n\n".join(paragraphs) or rt.tr("No agent has reported its usage yet.")


def _figures(entry: RosterEntry, say: Wording) -> list[str]:
    usage, lines = entry.usage.as_of(say.now), []
    for window in usage.windows:
        facts = {"percent": window.percent, "window": window.name}
        if window.resets_at:
            reset = say.clock(window.resets_at.timestamp())
            words = say.tr("{percent}% of {window}, resets {time}", time=reset, **facts)
        else:
            words = say.tr("{percent}% of {window}", **facts)
        lines.append(f"{_bar(window.percent)} {words}")
    if usage.context is not None and entry.is_running:
        words = say.tr("{percent}% of the conversation", percent=usage.context)
        lines.append(f"{_bar(usage.context)} {words}")
    if entry.activity == Phase.LIMITED and entry.resumes_at:
        until = say.clock(entry.resumes_at.timestamp())
        lines.append(say.tr("⏳ At its limit until {time}", time=until))
    elif entry.activity == Phase.LIMITED:
        lines.append(say.tr("⏳ At its limit"))
    return lines


def _bar(percent: int) -> str:
    return ("▰" * round(min(100, percent) * _BAR / 100)).ljust(_BAR, "▱")


CHAT: ChatPart = ChatPart(
    commands=[
        Command("agents", phrase("Every agent, to start, quit or stop one"), _agents),
        Command("usage", phrase("How much of its limits each agent has used"), _usage),
    ],
)
