"""Answers to the commands of the menu: short lines and no columns, for a phone."""

from collections.abc import Callable

from relay.faces.chat.menu import MENU
from relay.features.board import operations as board
from relay.features.inbox import operations as inbox
from relay.features.jobs import operations as jobs
from relay.features.messages.operations import history as history_operations
from relay.features.messages.views import MessageView
from relay.features.status import operations as status
from relay.features.status.operations import PeerStatus, Status
from relay.operations.context import Context
from relay.operations.dispatch import call, parse
from relay.operations.models import Nothing
from relay.protocol.text import excerpt
from relay.protocol.times import span

RECENT = 10
ENVELOPES = 3
# Later commands wait behind this one.
HOME_SECONDS = 20.0


def _status(context: Context) -> str:
    found = status.status(context, Nothing())
    here = context.rt.settings.table.party(found.device or "")
    uptime = found.since(found.daemon_started)
    lines = [
        f"{here.emoji} {here.name} · relay {found.version} · up {uptime}",
        f"{found.open_count} open · {found.untaken} untaken · {found.queued_lines} to post",
        "",
        *(_peer(found, peer) for peer in found.peers),
    ]
    problems = found.problems()
    for peer in found.peers:
        problems += [f"{peer.name}: {peer.problem}"] if peer.problem else []
        problems += [f"{difference.text}. {difference.fix}" for difference in peer.drift]
    return "\n".join([*lines, "", *(f"⚠️ {excerpt(problem, 300)}" for problem in problems)])


def _peer(found: Status, peer: PeerStatus) -> str:
    facts = [f"seen {found.since(peer.last_seen)} ago" if peer.last_seen else "never seen"]
    facts += [peer.lane] if peer.lane else []
    facts += [f"{peer.backlog} waiting"] if peer.backlog else []
    return f"{peer.emoji} {peer.name}: {' · '.join(facts)}"


def _pending(context: Context) -> str:
    found = status.status(context, Nothing())
    now = found.now.timestamp()
    blocks = [f"Open commands: {found.open_count}"]
    blocks += [_entry(command, now, with_actions=True) for command in found.open_commands]
    if found.failed_commands:
        blocks.append("Failed in the last 7 days:")
        blocks += [_entry(command, now, with_actions=True) for command in found.failed_commands]
    return "\n\n".join(blocks)


def _recent(context: Context) -> str:
    found = history_operations.history(
        context, parse(history_operations.history.request, {"limit": RECENT})
    ).messages
    entries = [_entry(message, context.rt.now()) for message in reversed(found)]
    return "\n\n".join(["Recent messages:", *entries]) if entries else "No messages yet."


def _entry(message: MessageView, now: float, *, with_actions: bool = False) -> str:
    age = span(now - message.created_at.timestamp())
    handle = message.id
    if with_actions and message.detail not in ("answered", "taken"):
        handle = f"/{'retry' if message.state == 'FAILED' else 'cancel'}_{message.id}"
    return (
        f"{message.header} {excerpt(message.text, 60)}\n"
        f"{message.state} {message.detail} · {age} ago\n{handle}"
    )


def _inbox(context: Context) -> str:
    blocks = []
    for each in inbox.list_inboxes(
        context, parse(inbox.list_inboxes.request, {"limit": ENVELOPES})
    ).inboxes:
        away = f" (lives on {each.device})" if each.device else ""
        lines = [f"{each.agent}{away}: {each.incoming} incoming · {each.failed} failed"]
        for envelope in each.envelopes:
            mark = "⚠️" if envelope.folder == "failed" else "•"
            about = excerpt(envelope.problem or envelope.summary, 80)
            lines.append(f"{mark} {excerpt(envelope.topic or envelope.file, 40)}: {about}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) or "No agent has an inbox on this device."


def _board(context: Context) -> str:
    home, request = context.rt.settings.board.home, parse(board.overview.request, {})
    found = call(board.overview, context, request, on=home, timeout=HOME_SECONDS)
    return "\n".join(excerpt(line.lstrip("# "), 160) for line in found.text.splitlines())


def _jobs(context: Context) -> str:
    blocks = []
    for job in jobs.list_jobs(context, Nothing()).jobs:
        lines = [f"{job.name}: next {job.next_run:%m-%d %H:%M}"]
        if job.last_outcome:
            when = f" {job.last_run:%m-%d %H:%M}" if job.last_run else ""
            cause = job.last_detail if job.last_outcome != "succeeded" else None
            lines.append(f"{job.last_outcome}{when}{f': {excerpt(cause, 100)}' if cause else ''}")
        blocks.append("\n".join(lines))
    return "\n\n".join([f"Jobs, in {context.rt.settings.timezone} time:", *blocks])


def _help(context: Context) -> str:
    settings = context.rt.settings
    devices = ", ".join(f"{device.emoji} {device.name}" for device in settings.table)
    return "\n".join(
        [
            *(f"/{name} {text}" for name, text in MENU.items()),
            "",
            "/send FROM TO TYPE text",
            "or a whole line: [mac->wsl] [명령] text",
            f"Devices: {devices}",
            "Types: 명령, 결과, 알림, 상태",
            "",
            "/retry or /cancel, with an id or as a reply to a 명령",
            "",
            f"Any other text goes to the agent on {settings.here}, as a 명령 from you.",
        ]
    )


REPORTS: dict[str, Callable[[Context], str]] = {
    "status": _status,
    "pending": _pending,
    "recent": _recent,
    "inbox": _inbox,
    "board": _board,
    "jobs": _jobs,
    "help": _help,
    "start": _help,
}
