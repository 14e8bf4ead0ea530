"""Keeping the daemon's tasks running."""

import asyncio
import time
from typing import Any

from relay.errors import RelayError
from relay.protocol.pacing import backoff
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.system.logs import log
from relay.tasks import Task

STOP_SECONDS = 5.0


class Supervisor:
    """A task that fails is started again, and shows in `relay status` until it has recovered."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._running: dict[Task, asyncio.Task[None]] = {}

    def start(self, *tasks: Task) -> None:
        for task in tasks:
            self._running[task] = asyncio.create_task(self._keep(task), name=task.name)

    async def stop(self, *, only_online: bool = False) -> list[Task]:
        """Cancel tasks, and return them for `start`."""
        tasks = [task for task in self._running if task.online or not only_online]
        stopping = [self._running.pop(task) for task in tasks]
        for running in stopping:
            running.cancel()
        if stopping:
            await asyncio.wait(stopping, timeout=STOP_SECONDS)
        return tasks

    async def _keep(self, task: Task) -> None:
        part, failures = f"task {task.name}", 0
        health, loop = self._rt.health, asyncio.get_running_loop()
        while True:
            began = time.monotonic()
            recovered = loop.call_later(10, health.succeeded, part) if failures else None
            try:
                await task.run(self._rt)
                return
            except Exception as error:
                cause: BaseException = error
                while isinstance(cause, BaseExceptionGroup):
                    cause = cause.exceptions[0]
                if not isinstance(cause, RelayError):
                    log.exception("task.crashed", task=task.name)
                    cause = RelayError(f"it crashed with {type(cause).__name__}; see the log.")
                health.failed(part, cause)
                health.of(part).restarts += 1
            finally:
                if recovered is not None:
                    recovered.cancel()
            if _was_cancelled():
                return
            failures = 1 if time.monotonic() - began > MINUTE else failures + 1
            await asyncio.sleep(backoff(failures, longest=8))


def log_stray_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Shielded work may fail after its task was cancelled. An expected error there is no crash."""
    if isinstance(error := context.get("exception"), RelayError):
        log.warning("task.failed", problem=str(error))
    else:
        loop.default_exception_handler(context)


def _was_cancelled() -> bool:
    """A task that fails while it is being cancelled must not come back."""
    current = asyncio.current_task()
    return current is not None and current.cancelling() > 0
