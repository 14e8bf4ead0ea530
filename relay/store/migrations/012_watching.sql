-- The checks that this device watches. Times are Telegram's.
CREATE TABLE checks (
    name TEXT PRIMARY KEY,
    counts_from REAL NOT NULL,  -- the last ping, or when the check was first seen
    last_ping REAL,
    failed INTEGER NOT NULL,
    started_at REAL,
    by_http INTEGER NOT NULL,
    detail TEXT NOT NULL,
    down_since REAL,
    told_at REAL NOT NULL
) STRICT;

-- What the owner was last told of each always_on device, by this device or by a peer.
CREATE TABLE outages (
    device TEXT PRIMARY KEY,
    is_down INTEGER NOT NULL,
    silent_since REAL NOT NULL,
    told_at REAL NOT NULL
) STRICT;

-- The state in which another program last reported each of its alerts.
CREATE TABLE producer_alerts (
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    state TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (source, key)
) STRICT, WITHOUT ROWID;

CREATE INDEX notifications_by_source ON notifications (source) WHERE source IS NOT NULL;

-- The repeats of one source and title that one message in a chat stands for.
CREATE TABLE folds (
    channel TEXT NOT NULL,
    source TEXT NOT NULL,
    title TEXT NOT NULL,
    severity TEXT NOT NULL,
    began_at REAL NOT NULL,
    first INTEGER NOT NULL,   -- positions in the log
    latest INTEGER NOT NULL,
    count INTEGER NOT NULL,
    shown INTEGER NOT NULL,   -- the count that the chat has been given
    listed TEXT,              -- once it is posted: the positions that its message lists, as JSON
    total INTEGER NOT NULL,   -- and how many that message stands for
    UNIQUE (channel, source, title)
) STRICT;
CREATE INDEX folds_by_first ON folds (first);
CREATE INDEX folds_unshown ON folds (first) WHERE count != shown;

-- An ended mute stays, so that an older one that arrives late from a peer does not bring it back.
CREATE TABLE mutes (
    name TEXT PRIMARY KEY,
    until REAL NOT NULL,
    set_at REAL NOT NULL,
    held INTEGER NOT NULL
) STRICT;
