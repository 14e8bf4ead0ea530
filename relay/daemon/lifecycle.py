"""Starting the daemon, keeping it in step with the world, and stopping it."""

import asyncio
import gc
import os
import resource
import signal
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

import uvloop

from relay import __version__
from relay.app import FEATURES
from relay.daemon import logfile, memory
from relay.daemon.callers import Callers
from relay.daemon.reloader import PART as SETTINGS
from relay.daemon.reloader import Reloader
from relay.daemon.supervisor import Supervisor, log_stray_error
from relay.errors import RelayError, StoreError
from relay.operations.answers import fail_interrupted_calls
from relay.runtime import Runtime
from relay.settings.model import mask_tokens
from relay.store.locks import FileLock
from relay.sync import outbox, peers
from relay.system import build, runner
from relay.system.logs import log
from relay.telegram.aiogram_import import import_aiogram

if TYPE_CHECKING:
    from relay.sync.mailbox.lane import MailboxLane

TICK_SECONDS = 1.0
# A tick that is this late, by either clock, means that the machine slept or its clock was set.
GAP_SECONDS = 5.0
DRAIN_SECONDS = 10.0
RETRY_SECONDS = 2.0


def serve(environ: Mapping[str, str], *, service: bool) -> None:
    """Run until SIGTERM or SIGINT. The process must exit afterwards: threads may be left."""
    memory.keep_flat()
    rt = _wait_until_able(environ) if service else _claim(environ)
    logfile.start(rt.paths.log, lambda text: rt.settings.redact(text), to_stderr=not service)
    _raise_file_limit()
    # `asyncio.run` would wait at the end for threads that are stuck on a dead connection.
    loop = uvloop.new_event_loop()
    loop.set_default_executor(runner.TASKS.pool)
    loop.set_exception_handler(log_stray_error)
    loop.run_until_complete(_Daemon(rt).run())


def _claim(environ: Mapping[str, str]) -> Runtime:
    """Check the settings, open the store, and become its one daemon."""
    rt = Runtime(FEATURES, environ, in_daemon=True)
    rt.health.device, rt.health.commit = rt.settings.require_device(), build.commit()
    rt.clock  # noqa: B018 (this opens the database)
    # Others hold the lock for an instant to see whether a daemon runs.
    if not FileLock(rt.paths.daemon_lock).acquire(timeout=1):
        rt.close()
        raise RelayError(
            f"a daemon is already running for {rt.paths.state}. "
            "`relay status` shows it, and `relay service restart` restarts it."
        )
    return rt


def _wait_until_able(environ: Mapping[str, str]) -> Runtime:
    """launchd restarts a service whatever its exit code, so exiting would only make a loop."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    reported = None
    while True:
        try:
            return _claim(environ)
        except RelayError as error:
            problem = mask_tokens(str(error))
        if problem != reported:
            reported = problem
            with suppress(RelayError):
                logfile.start(Runtime(FEATURES, environ).paths.log, mask_tokens, to_stderr=False)
            log.warning("daemon.waiting", problem=problem)
        _tell_systemd(environ, "READY=1", "WATCHDOG=1", f"STATUS=Waiting for a fix: {problem}")
        time.sleep(RETRY_SECONDS)


def _raise_file_limit() -> None:
    """launchd allows 256 open files, which a burst of callers would use up."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(4096, hard)), hard))


class _Daemon:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._reloader = Reloader(rt)
        self._callers = Callers(rt, self._reloader)
        self._supervisor = Supervisor(rt)
        self._mailbox: MailboxLane | None = None

    async def run(self) -> None:
        rt, loop, stop = self._rt, asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        rt.db.claim()
        fail_interrupted_calls(rt)
        peers.note_run(rt)
        self._callers.open()
        _tell_systemd(rt.environ, "READY=1", "STATUS=Running")
        log.info("daemon.started", device=rt.settings.here, version=__version__)

        async with asyncio.TaskGroup() as group:
            starting, watching = map(group.create_task, (self._start_tasks(), self._watch()))
            watching.add_done_callback(lambda _: stop.set())
            await stop.wait()
            _tell_systemd(rt.environ, "STOPPING=1")
            self._callers.close()
            watching.cancel()
            await self._callers.finish()
            # Neither a state folder that cannot be used nor the time limit may prevent the stop.
            with suppress(RelayError, OSError):
                finishers = rt.gather(lambda feature: feature.before_stop)
                async with asyncio.timeout(DRAIN_SECONDS):
                    await asyncio.gather(*(finish(rt) for finish in finishers))
            with suppress(StoreError):
                if outbox.backlog(rt.db):  # Only the mailbox can publish what still waits.
                    await asyncio.wait([starting], timeout=DRAIN_SECONDS)
            starting.cancel()
        await self._supervisor.stop()
        await runner.stop_all()
        if self._mailbox is not None and not rt.db.custody.loss:
            await self._mailbox.flush(rt)
        rt.db.close()
        if loss := rt.db.custody.loss:
            log.warning("daemon.database_lost", problem=str(loss))
            raise loss
        log.info("daemon.stopped")

    async def _start_tasks(self) -> None:
        """Import and start in two stages, off the loop, while the socket already answers."""
        rt = self._rt
        tasks = await runner.run(rt.gather, lambda feature: feature.tasks)
        kinds = await runner.run(rt.gather, lambda feature: feature.envelopes)
        from relay.sync.exchange import Exchange

        handlers = {kind: handler for some in kinds for kind, handler in some.items()}
        rt.provide(exchange := Exchange(rt, handlers))
        self._supervisor.start(*chain(*tasks))

        await runner.run(import_aiogram)
        tasks = await runner.run(rt.gather, lambda feature: feature.late_tasks)
        from relay.sync.mailbox.lane import MailboxLane

        self._mailbox = MailboxLane(exchange)
        rt.provide(self._mailbox)
        self._supervisor.start(*chain(*tasks))
        # What the imports made lives for ever, and each full collection would walk it again.
        gc.freeze()

    async def _watch(self) -> None:
        """Return only when the database is gone. The service manager then starts a new daemon."""
        rt, settings = self._rt, self._rt.settings
        while self._has_its_database():
            wall, steady = time.time(), time.monotonic()
            await asyncio.sleep(TICK_SECONDS)
            gap = max(abs(time.time() - wall), time.monotonic() - steady) - TICK_SECONDS
            _tell_systemd(rt.environ, "WATCHDOG=1")
            memory.trim()
            if self._reloader.is_stale():
                await runner.run(self._reloader.refresh)
            if rt.settings is not settings:
                settings = rt.settings
                tasks = await self._supervisor.stop()
                rt.health.restart(device=settings.here, keep=SETTINGS)
                self._supervisor.start(*tasks)
            elif gap > GAP_SECONDS or rt.poster.network_has_changed():
                log.info("daemon.reconnecting", gap_seconds=round(gap))
                rt.poster.close()
                self._supervisor.start(*await self._supervisor.stop(only_online=True))

    def _has_its_database(self) -> bool:
        with suppress(StoreError):
            self._rt.db.custody.check()
        return self._rt.db.custody.loss is None


def _tell_systemd(environ: Mapping[str, str], *lines: str) -> None:
    """Send a notification such as `READY=1`. Outside systemd this does nothing."""
    if address := environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            abstract = "\0" + address[1:] if address.startswith("@") else address
            sock.sendto("\n".join(lines).encode(errors="replace"), abstract)
