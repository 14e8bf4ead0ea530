-- Commands that were waiting when a backup was made, and may have been taken since.
CREATE TABLE doubted (
    position INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL UNIQUE REFERENCES messages (id) ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    ready INTEGER NOT NULL  -- as in `untaken`
) STRICT;
