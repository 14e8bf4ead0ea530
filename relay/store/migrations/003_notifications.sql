-- The log. `position` is the order of arrival, and is never less than `at` in milliseconds, so a
-- query for recent times can stop early with no index of its own.
CREATE TABLE notifications (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    at REAL NOT NULL,
    severity TEXT NOT NULL,
    topic TEXT,
    source TEXT,
    device TEXT,  -- where it was created
    title TEXT NOT NULL,
    metadata TEXT,
    body TEXT
) STRICT;
CREATE INDEX notifications_by_topic ON notifications (topic) WHERE topic IS NOT NULL;
CREATE INDEX notifications_by_severity ON notifications (severity) WHERE severity != 'info';
CREATE INDEX notifications_by_both ON notifications (topic, severity)
    WHERE topic IS NOT NULL AND severity != 'info';

CREATE TRIGGER notifications_never_change BEFORE UPDATE ON notifications
BEGIN SELECT RAISE(ABORT, 'the notification log is immutable'); END;
CREATE TRIGGER notifications_never_go BEFORE DELETE ON notifications
BEGIN SELECT RAISE(ABORT, 'the notification log is immutable'); END;

-- The search index. Its rowid is a notification's position.
CREATE VIRTUAL TABLE notification_grams USING fts5 (
    grams, content = '', columnsize = 0, detail = none, tokenize = ascii
);

-- What was done under a key that makes a repeat do nothing.
CREATE TABLE notification_keys (
    key TEXT PRIMARY KEY,
    answer TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE topics (
    name TEXT PRIMARY KEY,
    description TEXT NOT NULL
) STRICT;

CREATE TABLE subscriptions (
    topic TEXT NOT NULL REFERENCES topics,
    channel TEXT NOT NULL,
    at REAL NOT NULL,
    UNIQUE (topic, channel)
) STRICT;

-- What each `web:` channel was sent.
CREATE TABLE web_entries (
    channel TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (channel, position)
) STRICT, WITHOUT ROWID;

-- Pushes that Telegram has yet to accept.
CREATE TABLE pushes (
    channel TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (channel, position)
) STRICT, WITHOUT ROWID;

-- Pushes that Telegram refused for good.
CREATE TABLE refused_pushes (
    channel TEXT NOT NULL,
    position INTEGER NOT NULL,
    problem TEXT NOT NULL,
    PRIMARY KEY (channel, position)
) STRICT, WITHOUT ROWID;

-- How much of each chat's flood allowance the pushes have used. Times are the machine's own.
CREATE TABLE push_pace (
    chat INTEGER PRIMARY KEY,
    noted REAL NOT NULL,
    rested REAL NOT NULL,       -- when a whole burst is allowed again
    failures INTEGER NOT NULL,  -- in a row, for causes that may pass
    problem TEXT
) STRICT;
