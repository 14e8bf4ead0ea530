"""The daemon's task that hands arriving messages to the hooks."""

import asyncio
import threading
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from relay.errors import RelayError
from relay.features.agents import wording
from relay.features.agents.tmux import NotReady
from relay.features.messages import handover, progress, store
from relay.features.messages.store import Selection, Untaken
from relay.features.messages.views import MessageView, view
from relay.protocol.ids import new_id
from relay.protocol.pacing import backoff
from relay.protocol.text import excerpt
from relay.protocol.times import HOUR, MINUTE
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.settings.sections.agents import HookSettings
from relay.store.locks import FileLock
from relay.system import runner
from relay.system.logs import log
from relay.system.programs import Stopped, end_orphan, run_program
from relay.tasks import Task

# A reader that dies changes no table, so its claim has to be looked at again.
CLAIMED_SECONDS = 2.0
# Not a table: it stands for a message that one hook has left to the next.
_PASSED_ON = "hooks"


@dataclass(frozen=True, eq=False)
class _Hook:
    """`senders` are canonical names. `name` is how the owner recognises the hook."""

    name: str
    settings: HookSettings
    senders: frozenset[str]

    @property
    def key(self) -> str:
        """What names the hook across changes of the settings."""
        return f"hook-{fingerprint(self.settings.command, self.settings.tmux)}"

    def matches(self, kind: str, sender: str) -> bool:
        types = self.settings.types
        return (not types or kind in types) and (not self.senders or sender in self.senders)


async def run(rt: Runtime) -> None:
    hooks = _Hooks(rt)
    async with asyncio.TaskGroup() as group:
        for hook in hooks.every:
            group.create_task(hooks.serve(hook))


class _Hooks:
    """A message belongs to the first hook that matches it and has not given up on it."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._failures: Counter[tuple[int, _Hook]] = Counter()
        self.every: list[_Hook] = []
        for number, hook in enumerate(rt.settings.hooks, 1):
            target = hook.command[0].rpartition("/")[2] if hook.command else f"tmux {hook.tmux}"
            senders = {rt.settings.table.find(name, or_owner=True).name for name in hook.senders}
            name = f"hook {number} ({excerpt(rt.settings.redact(target), 40)})"
            self.every.append(_Hook(name, hook, frozenset(senders)))

    async def serve(self, hook: _Hook) -> None:
        """Give one hook its messages, one at a time. A slow hook holds up no other."""
        with self._rt.db.signal("untaken", _PASSED_ON) as changed:
            while True:
                if not await runner.run(self._positions, hook):
                    await changed.wait()
                elif (pause := await runner.start(partial(self._turn, hook))) is None:
                    await changed.wait(CLAIMED_SECONDS)
                else:
                    await asyncio.sleep(pause)

    def _positions(self, hook: _Hook) -> list[int]:
        return [
            found.position
            for found in handover.each_untaken(self._rt, Selection(waking=True))
            if self._next_hook(found.position, found.message.type, found.message.sender) is hook
        ]

    def _next_hook(self, position: int, kind: str, sender: str) -> _Hook | None:
        for hook in self.every:
            if hook.matches(kind, sender) and self._failures[position, hook] < hook.settings.tries:
                return hook
        return None

    def _turn(self, hook: _Hook, stop: threading.Event) -> float | None:
        """Make one try, and return the pause after it. None means that no message was free."""
        rt = self._rt
        # A run that began before the settings were reloaded may still be going on.
        lock = FileLock(rt.paths.locks / hook.key)
        try:
            if not lock.acquire(timeout=0):
                return None
            end_orphan(_pid_file(rt, hook))
            with handover.Claimant(rt, new_id()) as reader:
                for position in self._positions(hook):
                    found = store.next_untaken(rt, Selection(waking=True), position - 1)
                    if found and found.position == position and reader.claim(found):
                        return self._try(hook, reader, found, stop)
            return None
        finally:
            lock.release()

    def _try(
        self, hook: _Hook, reader: handover.Claimant, waiting: Untaken, stop: threading.Event
    ) -> float:
        rt, message = self._rt, waiting.message
        try:
            _hand_over(rt, hook, view(rt, message), stop)
        except NotReady as reason:
            rt.health.of(hook.name).problem = f"{message.id} waits, because {reason}"
            reader.give_back(message.id)
            return CLAIMED_SECONDS
        except Stopped:
            reader.give_back(message.id)
            return CLAIMED_SECONDS
        except (RelayError, OSError) as error:
            cause = rt.settings.redact(str(error))
        else:
            handover.take(rt, message.id)
            rt.health.succeeded(hook.name)
            log.info("hook.taken", hook=hook.name, message_id=message.id)
            return 0
        self._failures[waiting.position, hook] += 1
        failures = self._failures[waiting.position, hook]
        successor = self._next_hook(waiting.position, message.type, message.sender)
        reader.give_back(message.id, hook_failed=successor is None)
        # The cause may quote the message, which has no place in the log.
        log.info("hook.failed", hook=hook.name, message_id=message.id, tries=failures)
        rt.health.of(hook.name).problem = cause
        if successor is hook:
            return backoff(failures, first=1, longest=MINUTE)
        if successor is None:
            why = f"{hook.name} gave up after {failures} tries. The last: {cause}"
            progress.report_trouble(rt, message.id, why)
            self._report(hook, message.id, cause)
        else:
            rt.db.changes.committed({_PASSED_ON})
        return 0

    def _report(self, hook: _Hook, message_id: str, cause: str) -> None:
        self._rt.alert(
            f"On {self._rt.settings.here}, {hook.name} failed",
            f"{message_id} stays for `relay recv`. The last try: {cause}\n\n"
            "This hook raises at most one alert an hour.",
            source="relay:hooks",
            once=f"{hook.name}:{self._rt.now() // HOUR}",
        )


def _pid_file(rt: Runtime, hook: _Hook) -> Path:
    return rt.paths.state / f"{hook.key}.pid"


def _hand_over(rt: Runtime, hook: _Hook, message: MessageView, stop: threading.Event) -> None:
    given = hook.settings
    if given.command is None:
        from relay.features.agents.paste import Pane

        Pane(rt, given, stop).submit(wording.pasted(message))
        return
    done = run_program(
        rt.settings,
        rt.environ,
        given.command,
        stdin=f"{message.model_dump_json()}\n".encode(),
        timeout=given.timeout,
        stop=stop,
        pid_file=_pid_file(rt, hook),
    )
    if done.code != 0:
        raise RelayError(f"it {done.problem()}")


TASKS = (Task("hooks", run),)
