"""The page's overview: what the operations say of this device, as cards of short rows."""

import threading
import time
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from relay.errors import RelayError
from relay.features.board import operations as board
from relay.features.board.overview import ItemSummary
from relay.features.inbox import operations as inbox
from relay.features.jobs import operations as jobs
from relay.features.messages.views import MessageView
from relay.features.status import operations as status
from relay.features.status.operations import PeerStatus, Status
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.operations.models import Nothing
from relay.protocol.text import excerpt
from relay.protocol.times import HOUR, MINUTE, moment, span
from relay.runtime import Runtime
from relay.sync.peers import STALE_SECONDS
from relay.system import runner
from relay.system.logs import log

MOST_ROWS = 50
MOST_FAILED = 3
# Asking the board's home costs both devices edits of their mailboxes, which must stay rare.
HOME_BOARD_LASTS = 5 * MINUTE

Tone = Literal["idle", "good", "busy", "warn", "bad"]


class Row(BaseModel):
    """One thing. `detail` says in words whatever `tone` says in colour."""

    label: str
    detail: str = ""
    tone: Tone = "idle"
    time: datetime | None = None


class Card(BaseModel):
    """One part. `more` counts the rows that were left out, and `as_of` dates an old answer."""

    title: str
    rows: list[Row] = []
    more: int = 0
    note: str = ""
    problem: str = ""
    as_of: datetime | None = None
    pending: bool = False


class Overview:
    """Builds the cards. One that fails says why, and leaves the others standing."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._home_board = Card(title="Board", note="Asking its home…", pending=True)
        self._asked_at: float | None = None
        self._lock = threading.Lock()

    def cards(self) -> list[Card]:
        """Return every card, without waiting for another device."""
        context = Context(self._rt)
        found = status.status(context, Nothing())
        builders: dict[str, Callable[[], Card]] = {
            "Devices": lambda: _devices(self._rt, found),
            "Commands": lambda: _commands(found),
            "Inboxes": lambda: _inboxes(context),
            "Board": self._board,
            "Jobs": lambda: _jobs(context),
        }
        return [self._built(title, build) for title, build in builders.items()]

    def _built(self, title: str, build: Callable[[], Card]) -> Card:
        try:
            return build()
        except (RelayError, OSError) as error:
            return Card(title=title, problem=self._rt.settings.redact(str(error)))
        except Exception:
            log.exception("overview.crashed", part=title)
            return Card(title=title, problem="This is a fault in relay. Its log has the details.")

    def _board(self) -> Card:
        settings = self._rt.settings
        home = settings.board.home and settings.device_named(settings.board.home, "board", "home")
        if not home or home == settings.here:
            return _board(Context(self._rt), None)
        with self._lock:
            if self._asked_at is None or abs(time.time() - self._asked_at) > HOME_BOARD_LASTS:
                self._asked_at = time.time()
                runner.WRITES.pool.submit(self._ask_home, home)
        return self._home_board

    def _ask_home(self, home: str) -> None:
        card = self._built("Board", lambda: _board(Context(self._rt), home))
        if card.as_of is None:  # What it last said is still worth seeing.
            problem = f"It could not be read from {home}. `relay board` says why."
            note = self._home_board.note if self._home_board.as_of else ""
            changes = {"problem": problem, "note": note, "pending": False}
            card = self._home_board.model_copy(update=changes)
        self._home_board = card


def _card(title: str, rows: list[Row], empty: str) -> Card:
    more = max(0, len(rows) - MOST_ROWS)
    return Card(title=title, rows=rows[:MOST_ROWS], more=more, note="" if rows else empty)


def _joined(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def _devices(rt: Runtime, found: Status) -> Card:
    problems = found.problems()
    if found.daemon_outdated:
        problems.append("Other code is installed. Run `relay service restart`.")
    here = Row(
        label=f"{rt.settings.table.party(found.device or '').emoji} {found.device}",
        detail=_joined(
            "this device",
            found.untaken and f"{found.untaken} to take",
            found.queued_lines and f"{found.queued_lines} to post",
            *problems[:2],
        ),
        tone="warn" if problems else "good",
    )
    return Card(title="Devices", rows=[here, *(_peer(found, peer) for peer in found.peers)])


def _peer(found: Status, peer: PeerStatus) -> Row:
    seen = peer.last_seen
    awake = seen is not None and (found.now - seen).total_seconds() < STALE_SECONDS
    problem = peer.problem if peer.problem != found.telegram.problem else None
    problems = [problem, *(difference.text for difference in peer.drift)]
    state = "never seen" if seen is None else "asleep or off"
    if awake:
        state = f"{peer.lane} lane" if peer.lane else "awake"
    return Row(
        label=f"{peer.emoji} {peer.name}",
        detail=_joined(state, peer.backlog and f"{peer.backlog} to deliver", *problems),
        tone="warn" if any(problems) else "good" if awake else "idle",
        time=seen,
    )


def _commands(found: Status) -> Card:
    def row(command: MessageView, state: str, tone: Tone) -> Row:
        detail = _joined(f"{command.sender} → {command.recipient}", state)
        return Row(
            label=excerpt(command.text, 90), detail=detail, tone=tone, time=command.created_at
        )

    rows = [
        row(each, each.detail, "busy" if each.state == "WAITING" else "warn")
        for each in found.open_commands
    ]
    failed = [
        row(each, f"failed: {each.detail}", "bad") for each in found.failed_commands[:MOST_FAILED]
    ]
    more, note = max(0, found.open_count - len(rows)), "" if rows else "None are open."
    return Card(title="Commands", rows=rows + failed, more=more, note=note)


def _inboxes(context: Context) -> Card:
    found = inbox.list_inboxes(context, inbox.ListRequest(limit=0)).inboxes
    rows = [
        Row(
            label=each.agent,
            detail=_joined(
                f"{each.incoming} waiting" if each.incoming else "nothing waiting",
                each.failed and f"{each.failed} failed",
            ),
            tone="bad" if each.failed else "busy" if each.incoming else "idle",
        )
        for each in sorted(found, key=lambda each: (-each.failed, -each.incoming))
    ]
    return _card("Inboxes", rows, "No agent has an inbox here.")


def _board(context: Context, home: str | None) -> Card:
    found = call(board.overview, context, board.BoardRequest(), on=home)
    live = [item for item in found.items if item.state != "done"]
    live.sort(key=lambda item: (not item.stalled, item.state == "open", bool(item.blocked_by)))
    rows = [Row(label=each.file, detail=each.cause, tone="bad") for each in found.problems]
    card, counts = _card("Board", rows + [_item(item) for item in live], ""), found.counts
    totals = f"{counts.open} open · {counts.claimed} claimed · {counts.done} done"
    card.note = _joined(totals if found.items else "Nothing is posted", home and f"on {home}")
    card.as_of = moment(time.time()) if home else None
    return card


def _item(item: ItemSummary) -> Row:
    tone: Tone = "idle"
    state = f"blocked by {len(item.blocked_by)}" if item.blocked_by else "open"
    if item.state == "claimed":
        held = item.held_hours and f" for {span(item.held_hours * HOUR)}"
        state = f"{'stalled: ' if item.stalled else ''}{item.claimed_by or '?'} has it{held or ''}"
        tone = "warn" if item.stalled else "busy"
    detail = _joined(state, item.role, item.agent, item.round > 1 and f"round {item.round}")
    return Row(label=excerpt(item.title, 90), detail=detail, tone=tone)


def _jobs(context: Context) -> Card:
    tones: dict[str | None, Tone] = {
        "succeeded": "good",
        "running": "busy",
        "failed": "bad",
        "interrupted": "warn",
    }
    rows = [
        Row(
            label=job.name,
            detail=f"last run: {job.last_outcome}" if job.last_outcome else "not run yet",
            tone=tones.get(job.last_outcome, "idle"),
            time=job.retry_at or job.next_run,
        )
        for job in jobs.list_jobs(context, Nothing()).jobs
    ]
    rows.sort(key=lambda row: row.tone != "bad")
    return _card("Jobs", rows, "None run here.")
