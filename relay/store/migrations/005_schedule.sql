-- Times here are by the machine's own clock, which is the one that APScheduler fires by.

-- How far each job's slots have been entered in job_runs.
CREATE TABLE job_cursors (
    job TEXT PRIMARY KEY,
    timetable TEXT NOT NULL,  -- the cron line and the zone: a new one has missed nothing
    reached REAL NOT NULL
) STRICT;

CREATE TABLE job_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job TEXT NOT NULL,
    slot REAL NOT NULL,
    manual INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL
        CHECK (state IN ('due', 'running', 'succeeded', 'failed', 'interrupted', 'skipped')),
    attempts INTEGER NOT NULL DEFAULT 0,
    retry_at REAL,    -- when a built-in job that did not succeed is tried again
    changed_at REAL,  -- when it last started, ended or was skipped
    detail TEXT
) STRICT;
CREATE UNIQUE INDEX one_run_per_slot ON job_runs (job, slot) WHERE NOT manual;
CREATE INDEX job_runs_by_time ON job_runs (job, changed_at);
CREATE INDEX job_runs_unfinished ON job_runs (slot)
    WHERE state IN ('due', 'running') OR retry_at IS NOT NULL;
