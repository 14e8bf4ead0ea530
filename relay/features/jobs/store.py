"""The record of runs, which is what makes each slot run once."""

from dataclasses import dataclass
from typing import Literal

from relay.features.jobs.model import Job, wall_clock
from relay.protocol.times import DAY
from relay.runtime import Runtime

State = Literal["due", "running", "succeeded", "failed", "interrupted", "skipped"]

# However short `history_days` is: these records stop a repeat after the clock is set back.
_KEPT_AT_LEAST_DAYS = 30
_UNFINISHED = "(state IN ('due', 'running') OR retry_at IS NOT NULL)"


@dataclass(frozen=True)
class JobRun:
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


def unfinished(rt: Runtime) -> list[JobRun]:
    """Return the runs that are waiting, running or to be tried again, in slot order."""
    return _select(rt, f"WHERE {_UNFINISHED} ORDER BY slot, id")


def running(rt: Runtime, job: str) -> list[JobRun]:
    """Return a job's runs that have begun and not ended."""
    return _select(rt, f"WHERE {_UNFINISHED} AND state = 'running' AND job = ?", job)


def latest(rt: Runtime, job: str) -> JobRun | None:
    """Return the run of a job that last began, ended or was skipped."""
    newest = "WHERE job = ? AND changed_at IS NOT NULL ORDER BY changed_at DESC, id DESC LIMIT 1"
    return next(iter(_select(rt, newest, job)), None)


def cursors(rt: Runtime) -> dict[str, tuple[str, float]]:
    """Return each job's timetable, and the time up to which its slots have been entered."""
    rows = rt.db.all("SELECT * FROM job_cursors")
    return {row["job"]: (row["timetable"], row["reached"]) for row in rows}


def last_slot(rt: Runtime, job: str, now: float) -> float | None:
    sql = "SELECT max(slot) FROM job_runs WHERE job = ? AND NOT manual AND slot <= ?"
    slot: float | None = rt.db.value(sql, (job, now))
    return slot


def add_due(rt: Runtime, job: Job, slots: list[float], reached: float) -> None:
    for slot in slots:
        row = {"job": job.name, "slot": slot, "state": "due"}
        rt.db.insert("job_runs", row, on_conflict="IGNORE")
    cursor = {"job": job.name, "timetable": job.timetable, "reached": reached}
    rt.db.insert("job_cursors", cursor, on_conflict="REPLACE")


def add_skipped(rt: Runtime, job: str, slot: float, now: float) -> None:
    row = {"job": job, "slot": slot, "state": "skipped", "changed_at": now}
    rt.db.insert("job_runs", row, on_conflict="IGNORE")


def drop_due(rt: Runtime, job: str) -> None:
    rt.db.execute("DELETE FROM job_runs WHERE job = ? AND state = 'due'", (job,))


def rewind(rt: Runtime, job: str, now: float) -> None:
    """After a clock that was ahead, let each future slot that has not run come at its true time."""
    ahead = "AND job = ? AND slot > ?"
    rt.db.execute(f"DELETE FROM job_runs WHERE attempts = 0 {ahead}", (job, now))
    rt.db.execute(f"UPDATE job_runs SET retry_at = slot WHERE retry_at NOTNULL {ahead}", (job, now))


def forget(rt: Runtime, job: str) -> None:
    """Drop all that waits for a job that has left the settings."""
    with rt.db.transaction():
        rt.db.execute("DELETE FROM job_cursors WHERE job = ?", (job,))
        drop_due(rt, job)
        rt.db.execute("UPDATE job_runs SET retry_at = NULL WHERE job = ?", (job,))


def forget_missed_slots(rt: Runtime) -> None:
    """After a restore, the slots since the backup look missed, though they have probably run."""
    for job in cursors(rt):
        forget(rt, job)


def add_manual(rt: Runtime, job: str, slot: float) -> JobRun:
    """Enter a run that a person has asked for, as begun. It uses up no slot."""
    with rt.db.transaction():
        [row] = rt.db.all(
            "INSERT INTO job_runs (job, slot, manual, state, attempts, changed_at)"
            " VALUES (?, ?, 1, 'running', 1, ?) RETURNING *",
            (job, slot, wall_clock()),
        )
    return JobRun(**row)


def begin(rt: Runtime, run: JobRun) -> JobRun | None:
    """Commit that a run has begun, unless it has changed since it was read."""
    with rt.db.transaction():
        rows = rt.db.all(
            "UPDATE job_runs SET state = 'running', attempts = attempts + 1, retry_at = NULL,"
            " detail = NULL, changed_at = ? WHERE id = ? AND state = ? AND attempts = ?"
            " RETURNING *",
            (wall_clock(), run.id, run.state, run.attempts),
        )
    return JobRun(**rows[0]) if rows else None


def end(
    rt: Runtime, run: JobRun, state: State, detail: str | None, retry_at: float | None = None
) -> None:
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


def _select(rt: Runtime, clauses: str, *parameters: object) -> list[JobRun]:
    return [JobRun(**row) for row in rt.db.all(f"SELECT * FROM job_runs {clauses}", parameters)]
