"""Carrying out a run, and reporting how it went. A run belongs to whoever holds its job's lock."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relay.errors import RelayError
from relay.features.jobs import store
from relay.features.jobs.model import Firing, Job, source_of, wall_clock
from relay.features.jobs.store import JobRun, State
from relay.protocol.language import phrase
from relay.protocol.output import fenced, quoted_ends
from relay.protocol.pacing import backoff
from relay.protocol.text import excerpt, is_blank
from relay.protocol.times import HOUR, MINUTE
from relay.runtime import Runtime
from relay.store.locks import FileLock, is_held
from relay.system.logs import log
from relay.system.programs import ProgramFailed, Stopped

FIRST_RETRY = 5 * MINUTE
LONGEST_RETRY = 4 * HOUR
_DETAIL_WIDTH = 300
# `is_running` takes the lock for a moment, which must not be mistaken for a run.
_LOCK_SECONDS = 1.0


def run_slot(rt: Runtime, job: Job, due: JobRun, stop: threading.Event) -> None:
    """Carry out a run that is due, unless someone else has."""
    with _holding(rt, job) as held:
        if held and (run := store.begin(rt, due)):
            _perform(rt, job, run, stop)


def run_now(rt: Runtime, job: Job) -> str:
    """Run a job outside its timetable, and return what it had to say."""
    with _holding(rt, job) as held:
        if not held:
            raise RelayError(f"job {job.name} is running now. Wait for it; see `relay jobs`.")
        run = store.add_manual(rt, job.name, wall_clock())
        try:
            state, said = _perform(rt, job, run, threading.Event())
        except KeyboardInterrupt:
            store.end(rt, run, "interrupted", "stopped with Ctrl-C")
            raise
    if state != "succeeded":
        raise RelayError(f"job {job.name} failed: {said}")
    return said


def is_running(rt: Runtime, job: Job) -> bool:
    """Whether a live process is running this job."""
    return is_held(_lock_path(rt, job))


def recover(rt: Runtime, job: Job) -> None:
    """Report the job's run if its process has died."""
    if not is_running(rt, job):
        with _holding(rt, job):
            pass


@contextmanager
def _holding(rt: Runtime, job: Job) -> Iterator[bool]:
    """Try for the job's lock. To its new holder, any run that is still marked running is dead."""
    lock = FileLock(_lock_path(rt, job))
    try:
        if held := lock.acquire(_LOCK_SECONDS):
            for run in store.running(rt, job.name):
                cause = "relay stopped during the run, so how far it got is unknown."
                _report(rt, job, run, "interrupted", cause)
        yield held
    finally:
        lock.release()


def _lock_path(rt: Runtime, job: Job) -> Path:
    return rt.paths.locks / f"job-{job.name}"


def _perform(rt: Runtime, job: Job, run: JobRun, stop: threading.Event) -> tuple[State, str]:
    log.info("job.started", job=job.name, slot=job.local(run.slot).isoformat())
    state: State
    output = ""
    try:
        state, said = "succeeded", job.action(Firing(rt, job.local(run.slot), run.key, stop))
    except Stopped as error:
        state, said, output = "interrupted", "relay was stopping, and ended it.", error.output
    except ProgramFailed as error:
        state, said, output = "failed", str(error), error.output
    except (RelayError, OSError) as error:
        state, said = "failed", str(error)
    except Exception as error:
        log.exception("job.crashed", job=job.name)
        state, said = "failed", f"a fault in relay ({error!r}). Please report it."
    said, output = map(rt.settings.redact, (said, output))
    log.info("job.ended", job=job.name, outcome=state)
    if state != "succeeded":
        _report(rt, job, run, state, said, output)
        return state, said
    if job.pushes_output and not is_blank(said):
        rt.alert(job.name, said, source=source_of(job.name), severity="info")
    store.end(rt, run, state, excerpt(said, _DETAIL_WIDTH) or None)
    return state, said


def _report(rt: Runtime, job: Job, run: JobRun, state: State, cause: str, output: str = "") -> None:
    """Alert before recording the end: a crash in between only repeats an idempotent alert."""
    again = job.retries and not run.manual
    outlook = rt.tr("relay will try again.") if again else rt.tr("This run is not repeated.")
    which = rt.tr("The run of {time}:", time=f"{job.local(run.slot):%Y-%m-%d %H:%M}")
    body = f"{which}\n{fenced(cause)}\n{outlook}"
    title = phrase("Job {name} failed") if state == "failed" else phrase("Job {name} was cut short")
    if output not in cause:
        body += quoted_ends({"output": output}, after=body)
    rt.alert(
        rt.tr(title, name=job.name),
        body,
        source=source_of(job.name),
        once=f"{run.key}:{state}",
    )
    retry_at = wall_clock() + _pause(state, run.attempts) if again else None
    store.end(rt, run, state, excerpt(cause, _DETAIL_WIDTH), retry_at)


def _pause(state: State, attempts: int) -> float:
    # Only the first interruption is retried at once: the job may be what kills the daemon.
    if state == "interrupted" and attempts == 1:
        return 0
    return backoff(attempts, first=FIRST_RETRY, longest=LONGEST_RETRY)
