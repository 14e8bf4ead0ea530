-- How an order of the owner's reaches its agent: `joins` a running turn, or is a `command`.
ALTER TABLE messages ADD COLUMN manner TEXT;
-- When the usage limit that holds it lifts.
ALTER TABLE messages ADD COLUMN resumes_at REAL;
-- The address that has been asked to go on with it.
ALTER TABLE messages ADD COLUMN next_worker TEXT;
CREATE INDEX messages_to_continue ON messages (position) WHERE next_worker IS NOT NULL;
-- JSON: the texts of the owner's that have joined its turns.
ALTER TABLE messages ADD COLUMN additions TEXT NOT NULL DEFAULT '[]';
-- JSON: the runs of the agents that have handed it over.
ALTER TABLE messages ADD COLUMN earlier_runs TEXT NOT NULL DEFAULT '[]';

-- JSON: its latest steps, words and to-do list, and the files that it changed.
ALTER TABLE runs ADD COLUMN trail TEXT NOT NULL DEFAULT '{}';
-- How many times in a row its service was unavailable.
ALTER TABLE runs ADD COLUMN tries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN was_restarted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN was_restored INTEGER NOT NULL DEFAULT 0;
-- The address that gets the order once this run has stopped.
ALTER TABLE runs ADD COLUMN heir TEXT;
