"""Taking a journal's news to the store, each once, whichever process reads it. All of it blocks."""

import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from relay.features.agents import permissions, store, tracker
from relay.features.agents.events import Command, Declined, Ended, Ending, Event, Left, Measured
from relay.features.agents.joining import names
from relay.features.agents.model import Agent, Seat
from relay.features.agents.programs import reports, unreadable
from relay.features.agents.programs.acp import (
    PROTOCOL,
    background,
    calls,
    conversation,
    holder,
    journal,
)
from relay.features.agents.programs.acp.conversation import Asking, News, Reading, Reported
from relay.features.agents.programs.acp.state import Outgoing, State
from relay.runtime import Runtime
from relay.store.locks import FileLock
from relay.system.processes import end_marked
from relay.system.programs import HOLDER_VARIABLE

ECHO_SECONDS = 20.0
# Among an agent's notes: what ran in the background before its first turn, and so is no order's.
_HELPERS = "helpers"
Compose = Callable[[State], Outgoing | News | None]


def folder_of(rt: Runtime, seat: Seat) -> Path:
    return journal.root(rt) / seat.contact["journal"]


def lock_of(rt: Runtime, folder: Path) -> FileLock:
    return FileLock(rt.paths.locks / f"acp-{folder.name}")


def catch_up(rt: Runtime, agent: Agent) -> None:
    """End all that is left of a program, and record what it said last."""
    end_marked(HOLDER_VARIABLE, str(folder := folder_of(rt, agent.seat)))
    # The journal is in no backup, and a power cut may have damaged it.
    with suppress(FileNotFoundError, ValueError), lock_of(rt, folder):
        Recorder(rt, folder, agent).drain()


def _worded(rt: Runtime, report: Reported) -> Event:
    command = Command(report.memo.offer, report.memo.message_id, report.memo.command)
    ran = reports.ran(rt, command, report.outcome, report.output)
    return Ended(report.turn, Ending.FINISHED, ran.outcome) if report.turn else ran


class Recorder:
    """With no `agent`, the program has yet to join. Its caller holds the folder's lock."""

    def __init__(self, rt: Runtime, folder: Path, agent: Agent | None) -> None:
        self._rt, self.agent, self._journal = rt, agent, journal.Journal(folder)
        self.state = self._journal.state
        # False once another conversation has its place, or it has left.
        self.is_current = True

    def drain(self) -> None:
        """Read to the end. An offer that is then still open, and not in the journal, was lost."""
        while self._read():
            pass
        if (agent := self._stored()) and (lost := self._lost(agent)):
            tracker.record(self._rt, agent, *lost)

    def settle(self, door: socket.socket) -> bool:
        """Read on, and send what is due. Return whether there may be more to do at once."""
        return self._read() or self._send(door, calls.due(self.state, holder.tick()))

    def send(self, door: socket.socket, compose: Compose) -> None:
        """Send what `compose` makes of the state, or record it if it is an event."""
        while self._read():
            pass
        made = compose(self.state)
        if made is None or isinstance(made, Outgoing):
            self._send(door, made)
        elif self.agent:
            tracker.record(self._rt, self.agent, *self._events(self.agent, [made]))

    def _send(self, door: socket.socket, line: Outgoing | None) -> bool:
        """Return once the line is in the journal, and what follows from it is recorded."""
        if line is None or not self.is_current:
            return False
        before, give_up = self.state.sent, time.monotonic() + ECHO_SECONDS
        door.sendall(line.encode())
        while self.state.sent == before and self.is_current:
            if not self._read():
                if time.monotonic() > give_up or not journal.live_holder(self._journal.folder):
                    raise ConnectionError("the holder does not answer")
                time.sleep(0.005)
        return True

    def _read(self) -> bool:
        state, folder = self.state, self._journal.folder
        if not (self.is_current and (lines := self._journal.lines())):
            return False
        news = [(line[0], each) for line in lines for each in conversation.read(state, *line)]
        if state.ended is not None:  # Its order may go elsewhere only when nothing of it runs.
            end_marked(HOLDER_VARIABLE, str(folder))
        elif state.fault and (process := journal.live_holder(folder)):
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGTERM)
        if news:
            self._record(news)
        if self.is_current:
            self._journal.trim()
        return True

    def _record(self, news: list[tuple[int, News]]) -> None:
        rt, state, notes = self._rt, self.state, {"read": str(self.state.tick)}
        if self.agent is None:
            self._join(notes)
        elif agent := self._stored():
            done = int(agent.notes.get("read", 0))
            if state.tick <= done:
                return
            events = self._events(agent, [each for tick, each in news if tick > done])
            with rt.db.transaction():
                if events and isinstance(events[-1], Left):
                    left, agent = events.pop(), tracker.record(rt, agent, *events) or agent
                    events = [*self._lost(agent), left]
                tracker.record(rt, agent, *events, notes=notes)
                if state.session != agent.seat.conversation:
                    self._join(notes)

    def _events(self, agent: Agent, news: list[News]) -> list[Event]:
        events: list[Event] = []
        fits: dict[str, ValidationError | None] = {}
        for each in news:
            if isinstance(each, Asking):
                ask = permissions.Ask(each.key, each.subject)
                events.append(permissions.blocked(self._rt, agent, ask))
            elif isinstance(each, Reading):
                fits[each.kind] = each.error
            elif isinstance(each, Reported):
                events.append(_worded(self._rt, each))
            elif isinstance(each, Ended) and each.ending is not Ending.FINISHED:
                events.append(replace(each, words=self._rt.redact(each.words)))
            else:
                events.append(each)
        for kind, error in fits.items():
            unreadable.note(self._rt, PROTOCOL, kind, error)
        if not any(isinstance(each, Ended) for each in events):
            return events
        left = background.running(self._journal.folder, agent.seat.process)
        left -= {*agent.notes.get(_HELPERS, "").splitlines()}
        return [replace(e, background=left) if isinstance(e, Ended) else e for e in events]

    def _join(self, notes: dict[str, str]) -> None:
        rt, state, folder = self._rt, self.state, self._journal.folder
        if state.is_ready and not state.fault and (process := journal.live_holder(folder)):
            contact = {"journal": folder.name}
            seat = Seat(state.engine, state.folder, process, state.session, None, contact, PROTOCOL)
            if self.agent:  # Only its conversation is new.
                helpers = self.agent.notes.get(_HELPERS, "")
            else:
                helpers = "\n".join(background.running(folder, process))
            if agent := names.join(rt, seat, state.name, notes | {_HELPERS: helpers}):
                # Another program may have had this name, and its account.
                tracker.record(rt, agent, Measured(windows=(), context=0), state.measured())
            self.is_current = False

    def _stored(self) -> Agent | None:
        if self.agent and (stored := store.current(self._rt, self.agent)) and stored.is_running:
            return stored
        self.is_current = False
        return None

    def _lost(self, agent: Agent) -> list[Declined]:
        sent = {each.memo.offer for each in self.state.pending.values()}
        return [Declined(each.key) for each in agent.standing.offers if each.key not in sent]
