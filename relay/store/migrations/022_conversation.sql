-- What the owner has sent that is no order yet.
CREATE TABLE drafts (
    id TEXT PRIMARY KEY,  -- the order's
    at REAL NOT NULL,
    is_chosen INTEGER NOT NULL,
    versions TEXT NOT NULL  -- JSON: one for each address that it may go to
) STRICT;

-- `relay.telegram.topics` explains the states.
CREATE TABLE chat_topics (
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (bot, chat, thread)
) STRICT, WITHOUT ROWID;

ALTER TABLE messages ADD COLUMN replied TEXT;
