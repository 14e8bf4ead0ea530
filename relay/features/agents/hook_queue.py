"""The daemon's task that hands arriving messages to the user's hooks."""

import asyncio
import threading
from collections import Counter
from functools import partial

from relay.errors import RelayError
from relay.features.agents import prompts
from relay.features.agents.dispatcher import AGAIN_SECONDS, Reader
from relay.features.agents.hook import Hook, hooks_of
from relay.features.agents.programs import command
from relay.features.agents.tmux import NotReady
from relay.features.messages.api import (
    Claimant,
    Message,
    Selection,
    confirm_stop,
    is_to_stop,
    report_trouble,
    take,
    view,
)
from relay.protocol.ids import new_id
from relay.protocol.pacing import backoff
from relay.protocol.times import HOUR, MINUTE
from relay.runtime import Runtime
from relay.system import runner
from relay.system.logs import log
from relay.system.programs import Stopped

# A signal's key, which wakes the next hook when one gives up on a message.
_PASSED_ON = "hooks"


async def run(rt: Runtime) -> None:
    await runner.run(command.settle_orphans, rt)
    hooks = hooks_of(rt.settings)
    async with asyncio.TaskGroup() as group:
        for agent in {hook.settings.agent for hook in hooks}:
            queue = _Queue(rt, [hook for hook in hooks if hook.settings.agent == agent])
            for hook in queue.hooks:
                group.create_task(queue.serve(hook))


class _Queue:
    """The hooks of one agent, or of none.

    A message belongs to the first of them that matches it and has not given up on it.
    """

    def __init__(self, rt: Runtime, hooks: list[Hook]) -> None:
        self._rt, self.hooks = rt, hooks
        self._failures: dict[str, Counter[Hook]] = {}

    async def serve(self, hook: Hook) -> None:
        """Give one hook its messages, one at a time. A slow hook holds up no other."""
        with self._rt.db.signal("untaken", _PASSED_ON) as changed:
            while True:
                if not await runner.run(any, self._reader(hook).waiting(self._rt)):
                    await changed.wait()
                elif (pause := await runner.start(partial(self._turn, hook))) is None:
                    await changed.wait(AGAIN_SECONDS)
                else:
                    await asyncio.sleep(pause)

    def _reader(self, hook: Hook) -> Reader:
        agent, types = hook.settings.agent, set(hook.settings.accepted_types)
        # So that the backlog of an earlier hook is not read through at every change.
        for earlier in self.hooks[: self.hooks.index(hook)]:
            has_given_up = any(each[earlier] for each in list(self._failures.values()))
            if not (earlier.senders or has_given_up):
                types -= set(earlier.settings.accepted_types)
        selection = Selection(types, hook.senders, agent, not agent, waking=True)
        return Reader(selection, lambda message: self._owner(message) is hook)

    def _owner(self, message: Message) -> Hook | None:
        failures = self._failures.get(message.id, Counter())
        willing = (h for h in self.hooks if h.matches(message) and failures[h] < h.settings.tries)
        return next(willing, None)

    def _turn(self, hook: Hook, stop: threading.Event) -> float | None:
        """Make one try, and return the pause after it. None means that no message was free."""
        rt = self._rt
        # A run that began before the settings were reloaded may still be going on.
        lock = command.lock_of(rt, hook.key)
        try:
            if not lock.acquire(timeout=0):
                return None
            command.settle_orphan(rt, hook.key)
            with Claimant(rt, new_id()) as claimant:
                message = self._reader(hook).claim(rt, claimant)
                return self._try(hook, claimant, message, stop) if message else None
        finally:
            lock.release()

    def _try(
        self, hook: Hook, claimant: Claimant, message: Message, stop: threading.Event
    ) -> float:
        rt = self._rt
        try:
            _give(rt, hook, message, stop)
        except NotReady as reason:
            rt.health.of(hook.name).problem = f"{message.id} waits, because {reason}"
            claimant.give_back(message.id)
            return AGAIN_SECONDS
        except Stopped:
            if is_to_stop(rt, message.id):
                confirm_stop(rt, message.id)
            claimant.give_back(message.id)
            return AGAIN_SECONDS if stop.is_set() else 0
        except (RelayError, OSError) as error:
            return self._fail(hook, claimant, message, rt.redact(str(error)))
        take(rt, message.id)
        self._failures.pop(message.id, None)
        rt.health.succeeded(hook.name)
        log.info("hook.taken", hook=hook.name, message_id=message.id)
        return 0

    def _fail(self, hook: Hook, claimant: Claimant, message: Message, cause: str) -> float:
        rt, failures = self._rt, self._failures.setdefault(message.id, Counter())
        failures[hook] += 1
        successor = self._owner(message)
        claimant.give_back(message.id, hook_failed=successor is None)
        # The cause may quote the message, which has no place in the log.
        log.info("hook.failed", hook=hook.name, message_id=message.id, tries=failures[hook])
        rt.health.of(hook.name).problem = cause
        if successor is hook:
            return backoff(failures[hook], first=1, longest=MINUTE)
        if successor is not None:
            rt.db.changes.wake([_PASSED_ON])
            return 0
        del self._failures[message.id]
        why = f"{hook.name} gave up after {failures[hook]} tries. The last: {cause}"
        report_trouble(rt, message.id, why)
        rt.alert(
            rt.tr("On {device}, {hook} failed", device=rt.settings.here, hook=hook.name),
            rt.tr(
                "{id} stays for `relay recv`. The last try: {why}\n"
                "\n"
                "This hook raises at most one alert an hour.",
                id=message.id,
                why=cause,
            ),
            source="relay:hooks",
            once=f"{hook.name}:{rt.now() // HOUR}",
        )
        return 0


def _give(rt: Runtime, hook: Hook, message: Message, stop: threading.Event) -> None:
    if hook.settings.tmux:
        from relay.features.agents.programs.paste.pane import Pane

        Pane(rt, hook.settings, stop).submit(prompts.for_paste(view(rt, message)))
    else:
        command.deliver(rt, hook, message, stop)
