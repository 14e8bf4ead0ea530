-- Every message that this device knows of. `relay.messaging.message.Message` explains the columns.
CREATE TABLE messages (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    type TEXT NOT NULL,
    origin TEXT,
    attempt INTEGER NOT NULL,
    state TEXT NOT NULL,
    detail TEXT NOT NULL,
    open INTEGER NOT NULL,
    expires_at REAL,
    created_at REAL NOT NULL,
    sent_at REAL NOT NULL,
    lifetime REAL NOT NULL,
    delivered_at REAL,
    taken_at REAL,
    re TEXT,
    failed INTEGER NOT NULL,
    result_id TEXT,
    queue INTEGER NOT NULL,
    silent INTEGER NOT NULL,
    fingerprint TEXT,
    key TEXT,
    recorded_at REAL NOT NULL,
    posted_at REAL NOT NULL,
    post_failed INTEGER NOT NULL,
    superseded INTEGER NOT NULL,
    released INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    backlog INTEGER NOT NULL,
    alert_due INTEGER NOT NULL,
    error TEXT,
    files TEXT NOT NULL,
    history TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_fingerprint ON messages (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX messages_by_key ON messages (key) WHERE key IS NOT NULL;
CREATE INDEX messages_open ON messages (sender, recipient, posted_at) WHERE open;
CREATE INDEX messages_expiring ON messages (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX messages_failed ON messages (sent_at) WHERE state = 'FAILED';
CREATE INDEX messages_to_report ON messages (position) WHERE alert_due;

-- Lines that Telegram has not yet accepted, in the order of their turns.
CREATE TABLE unposted (
    position INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL UNIQUE REFERENCES messages (id) ON DELETE CASCADE,
    recipient TEXT NOT NULL,
    queue INTEGER NOT NULL,
    steps_done INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX unposted_by_turn ON unposted (queue, recipient, position);

-- Messages for this device that nobody has taken, in the order of their arrival.
CREATE TABLE untaken (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    message_id TEXT NOT NULL UNIQUE REFERENCES messages (id) ON DELETE CASCADE,
    origin TEXT,
    ready INTEGER NOT NULL,  -- its files are here
    claimed_by TEXT,         -- the reader that is writing it out; void once its lock is free
    hook_failed INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX untaken_unready ON untaken (position) WHERE NOT ready;
