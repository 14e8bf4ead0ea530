"""The record of runs, which is what makes each slot run once."""

from dataclasses import dataclass
from typing import Literal

from relay.features.jobs.model import wall_clock
from relay.protocol.times import DAY
from relay.runtime import Runtime

State = Literal["due", "running", "succeeded", "failed", "interrupted", "skipped"]

# A record also stops a repeat after the clock is set back, so a short history must not shorten it.
_KEPT_AT_LEAST_DAYS = 30
_UNFINISHED = "(state IN ('due', 'running') OR retry_at IS NOT NULL)"


@dataclass(frozen=True)
class Run:
    """A row of `job_runs`."""

    id: int
    job: str
    slot: float
    manual: bool
    state: State
    attempts: int
    retry_at: float | None
    changed_at: float | None
    detail: str | None

    @property
    def key(self) -> str:
        """Names the job and the slot, in a way that outlives the database."""
        return f"job:{self.job}:{self.slot:.0f}" + (f":manual-{self.id}" if self.manual else "")


def unfinished(rt: Runtime) -> list[Run]:
    """Return the runs that are waiting, running or to be tried again, in slot order."""
    return _select(rt, f"WHERE {_UNFINISHED} ORDER BY slot, id")


def running(rt: Runtime, job: str) -> list[Run]:
    """Return a job's runs that have begun and not ended."""
    return _select(rt, f"WHERE {_UNFINISHED} AND state = 'running' AND job = ?", job)


def latest(rt: Runtime, job: str) -> Run | None:
    """Return the run of a job that last began, ended or was skipped."""
    newest = "WHERE job = ? AND changed_at IS NOT NULL ORDER BY changed_at DESC, id DESC LIMIT 1"
    return next(iter(_select(rt, newest, job)), None)


def add_manual(rt: Runtime, job: str, slot: float) -> Run:
    """Enter a run that a person has asked for, as begun. It uses up no slot."""
    with rt.db.transaction():
        [row] = rt.db.all(
            "INSERT INTO job_runs (job, slot, manual, state, attempts, changed_at)"
            " VALUES (?, ?, 1, 'running', 1, ?) RETURNING *",
            (job, slot, wall_clock()),
        )
    return Run(**row)


def begin(rt: Runtime, run: Run) -> Run | None:
    """Commit that a run has begun, unless it has changed since it was read."""
    with rt.db.transaction():
        rows = rt.db.all(
            "UPDATE job_runs SET state = 'running', attempts = attempts + 1, retry_at = NULL,"
            " detail = NULL, changed_at = ? WHERE id = ? AND state = ? AND attempts = ?"
            " RETURNING *",
            (wall_clock(), run.id, run.state, run.attempts),
        )
    return Run(**rows[0]) if rows else None


def end(
    rt: Runtime, run: Run, state: State, detail: str | None, retry_at: float | None = None
) -> None:
    """Record how a run ended."""
    rt.db.execute(
        "UPDATE job_runs SET state = ?, detail = ?, retry_at = ?, changed_at = ? WHERE id = ?",
        (state, detail, retry_at, wall_clock(), run.id),
    )


def prune(rt: Runtime) -> None:
    """Forget old runs, except each job's last."""
    days = max(rt.settings.history_days, _KEPT_AT_LEAST_DAYS)
    rt.db.execute(
        f"DELETE FROM job_runs WHERE changed_at < ? AND NOT {_UNFINISHED}"
        " AND id NOT IN (SELECT max(id) FROM job_runs GROUP BY job)",
        (wall_clock() - days * DAY,),
    )


def _select(rt: Runtime, clauses: str, *parameters: object) -> list[Run]:
    return [Run(**row) for row in rt.db.all(f"SELECT * FROM job_runs {clauses}", parameters)]
