-- Times are seconds since the epoch, by Telegram's clock unless a comment says otherwise.

-- Small JSON values under dotted keys.
CREATE TABLE facts (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- Envelopes that their peer has not yet acknowledged, oldest first.
CREATE TABLE outbox (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    peer TEXT NOT NULL,
    id TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    kind TEXT NOT NULL,
    size INTEGER NOT NULL,
    held INTEGER NOT NULL DEFAULT 0,     -- it keeps its place, but may not leave yet
    offered INTEGER NOT NULL DEFAULT 0,  -- it has been in a parcel, so the peer may have it
    expires REAL,
    body TEXT NOT NULL,
    UNIQUE (id, attempt, peer)
) STRICT;
CREATE INDEX outbox_by_peer ON outbox (peer, position);

-- Every envelope that was stored, so that a repeat is only acknowledged.
CREATE TABLE received (
    peer TEXT NOT NULL,
    id TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    at REAL NOT NULL,
    set_aside TEXT,  -- the envelope itself, while this version cannot understand it
    UNIQUE (peer, id, attempt)
) STRICT;
CREATE INDEX received_set_aside ON received (at) WHERE set_aside IS NOT NULL;

CREATE TABLE peers (
    name TEXT PRIMARY KEY,
    presence TEXT,                    -- JSON, from its newest parcel
    lane TEXT,                        -- the lane that brought that parcel
    acks TEXT NOT NULL DEFAULT '[]',  -- JSON: the envelopes that it still offers and we have stored
    problem TEXT                      -- why its last parcel could not be opened
) STRICT;

-- Remote calls: those made from here, and those to be run here.
CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    peer TEXT NOT NULL,
    stage TEXT NOT NULL CHECK (stage IN ('asked', 'answered', 'due', 'running', 'done')),
    deadline REAL NOT NULL,
    body TEXT
) STRICT;
CREATE INDEX calls_by_stage ON calls (stage);
