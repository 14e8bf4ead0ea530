-- The agents that have joined on this device. `record` is a `relay.features.agents.model.Agent`.
CREATE TABLE agents (
    name TEXT NOT NULL UNIQUE,
    running INTEGER NOT NULL,
    has_orders INTEGER NOT NULL,
    since REAL NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- What each peer last said of its agents.
CREATE TABLE rosters (
    device TEXT NOT NULL UNIQUE,
    told_at REAL NOT NULL,
    roster TEXT NOT NULL
) STRICT;

-- The message that each hook with `reply = true` has taken and not finished with.
CREATE TABLE worker_runs (
    hook TEXT NOT NULL UNIQUE,
    message_id TEXT NOT NULL
) STRICT;
