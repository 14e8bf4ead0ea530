"""The daemon's task that posts queued lines, through outages and within the flood limits."""

import asyncio
import time
from dataclasses import dataclass

from relay.errors import RelayError, SettingsError, StoreError
from relay.features.messages import departures, posts, store
from relay.features.messages.model import Message
from relay.protocol.devices import OWNER
from relay.protocol.lines import compose
from relay.protocol.pacing import NEVER, backoff
from relay.protocol.states import Event
from relay.protocol.text import LINE_LIMIT, units
from relay.protocol.times import HOUR, MINUTE
from relay.runtime import Runtime
from relay.settings.routing import Route, route
from relay.store.locks import FileLock
from relay.system import runner
from relay.system.failures import Unreachable
from relay.telegram.failures import Flooded, Uncertain

PART = "queued lines"
# Half of a chat's allowance. The destination's mailbox and plain sends need the other half.
GAP_SECONDS, GROUP_GAP_SECONDS = 2.0, 6.0
_MOST_JOINED = 300


@dataclass
class _Queue:
    """The queued lines to one device."""

    rt: Runtime
    recipient: str
    due: float = 0
    failures: int = 0
    joining: bool = False
    flooded_at: float = NEVER

    def post_next(self) -> None:
        """Make one request, and work out when the next one is due."""
        try:
            pause = self._post(route(self.recipient, self.rt.settings))
        except Flooded as flood:
            pause, self.flooded_at = flood.seconds, time.monotonic()
        except (Unreachable, Uncertain, SettingsError, StoreError) as error:
            self.rt.health.failed(PART, error)
            self.failures += 1
            # Each uncertain try may show in the chat, so those slow down further.
            pause = backoff(
                self.failures, first=2, longest=30 if isinstance(error, Uncertain) else 5
            )
        else:
            self.rt.health.succeeded(PART)
            self.failures = 0
        self.due = time.monotonic() + pause

    def _post(self, way: Route) -> float:
        gap = GROUP_GAP_SECONDS if way.chat_id < 0 else GAP_SECONDS
        if time.monotonic() < self.flooded_at + MINUTE:
            # Other devices may have backlogs for this chat too, and all must share that half.
            gap *= max(1, sum(device.name != self.recipient for device in self.rt.settings.table))
        turns = self.rt.db.all(
            "SELECT message_id, steps_done FROM unposted WHERE queue = 1 AND recipient = ?"
            " ORDER BY position LIMIT ?",
            (self.recipient, _MOST_JOINED),
        )
        if not turns:
            return 0
        self.joining = len(turns) * gap > MINUTE or (self.joining and len(turns) > 1)
        first = store.find(self.rt, turns[0]["message_id"])
        # After a change of settings, the last task's thread may still be posting this one.
        lock = FileLock(departures.lock_path(self.rt, first.id))
        if not lock.acquire(timeout=0):
            return gap
        try:
            joined = self._joinable([turn["message_id"] for turn in turns]) if self.joining else {}
            if len(joined) > 1:
                self._post_joined(way, joined)
            else:
                self._post_step(way, first, turns[0]["steps_done"])
        except (Flooded, Unreachable, Uncertain, SettingsError, StoreError):
            raise
        except RelayError as refusal:
            self._give_up(first, refusal)
        finally:
            lock.release()
        posts.report_moved_chat(self.rt, way)
        return gap

    def _joinable(self, message_ids: list[str]) -> dict[str, tuple[Message, str]]:
        """Return the first messages whose lines fit into one Telegram message together."""
        joined, room = {}, LINE_LIMIT + 1
        for message_id in message_ids:
            message = store.find(self.rt, message_id)
            line = compose(message.header(self.rt.settings.table), message.text)
            room -= units(line.parts[0]) + 1
            if message.files or line.document or len(line.parts) > 1 or room < 0:
                break
            joined[message_id] = message, line.parts[0]
        return joined

    def _post_joined(self, way: Route, joined: dict[str, tuple[Message, str]]) -> None:
        text = "\n".join(line for _, line in joined.values())
        silent = all(message.silent for message, _ in joined.values())
        self.rt.poster.send_text(way, text, silent=silent)
        with self.rt.db.transaction():
            for message, _ in joined.values():
                departures.accept(self.rt, message)

    def _post_step(self, way: Route, message: Message, done: int) -> None:
        steps = posts.steps(self.rt, message, way)
        if done < len(steps):
            steps[done]()
        with self.rt.db.transaction():
            sql = "UPDATE unposted SET steps_done = ? WHERE message_id = ?"
            if not self.rt.db.execute(sql, (done + 1, message.id)):
                return  # It was cancelled meanwhile.
            if done < len(message.files):
                with store.editing(self.rt, message.id) as stored:
                    stored.attach(message.files)
                    if done + 1 == len(message.files):
                        departures.release(self.rt, stored)
            if done + 1 >= len(steps):
                departures.accept(self.rt, message)

    def _give_up(self, message: Message, refusal: RelayError) -> None:
        """A refused line is only reported. A refused file takes its message with it."""
        sql = "SELECT steps_done FROM unposted WHERE message_id = ?"
        if (self.rt.db.value(sql, (message.id,)) or 0) < len(message.files):
            departures.fail(self.rt, message.id, Event.REFUSED, str(refusal))
            title, once = (
                f"A file for {message.recipient} was refused, so {message.id} failed",
                None,
            )
        else:
            with store.editing(self.rt, message.id) as stored:
                self.rt.db.execute("DELETE FROM unposted WHERE message_id = ?", (message.id,))
                stored.note_error(f"its line was not posted: {refusal}")
            title = f"Queued lines to {message.recipient} are refused; the messages still travel"
            once = f"refused:{message.recipient}:{self.rt.now() // HOUR}"
        self.rt.alert(title, str(refusal), source="relay:messages", once=once)


async def run(rt: Runtime) -> None:
    async with asyncio.TaskGroup() as group:
        for name in (OWNER.name, *(device.name for device in rt.settings.table)):
            group.create_task(_serve(_Queue(rt, name)))


async def _serve(queue: _Queue) -> None:
    db = queue.rt.db
    waiting = "SELECT 1 FROM unposted WHERE queue = 1 AND recipient = ? LIMIT 1"
    with db.signal(departures.QUEUED_LINES) as changed:
        while True:
            if db.value(waiting, (queue.recipient,)):
                await asyncio.sleep(queue.due - time.monotonic())
                await runner.run(queue.post_next)
            else:
                await changed.wait()
