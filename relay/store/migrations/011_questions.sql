-- Questions for the owner: those asked here, and those of peers, which this device lists or shows.
CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    origin TEXT,                         -- the peer that asks, or NULL for this device
    state TEXT NOT NULL,
    answer TEXT,
    chosen INTEGER NOT NULL,             -- the answer is one of the choices, and not just words
    deadline REAL NOT NULL,
    way TEXT,                            -- where it is shown; NULL until that is decided
    card TEXT,                           -- names its post, if this device's chat shows it
    take_by REAL,                        -- until when the peer that was asked may take it on
    tried TEXT NOT NULL,                 -- JSON: the ways that are not to be used again
    listed_on TEXT NOT NULL,             -- JSON: the peers that were sent a copy for their pages
    problem TEXT,                        -- why Telegram last refused it
    kept_until REAL NOT NULL,            -- until when it stays open with nobody waiting
    question TEXT NOT NULL,              -- JSON
    CHECK ((answer IS NOT NULL) = (state IN ('answered', 'relayed')))
) STRICT;
CREATE INDEX questions_open ON questions (state) WHERE state = 'open';

-- Prompts that only the keyboard can answer. The owner hears of one that is still here when due.
CREATE TABLE keyboard_prompts (
    agent TEXT PRIMARY KEY,
    due REAL NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
