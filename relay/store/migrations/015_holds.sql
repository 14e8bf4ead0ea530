-- Messages that may not begin yet. `relay.features.messages.holds.Hold` explains the columns.
-- A row is written just before its message, so it has no foreign key.
CREATE TABLE holds (
    position INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL UNIQUE,
    stage TEXT NOT NULL CHECK (stage IN ('typed', 'asking', 'confirmed')),
    bot TEXT,
    typed_at REAL,
    ready INTEGER NOT NULL,
    why TEXT,
    question_id TEXT
) STRICT;

-- The newest version of a message of the owner's that has been handled, to compare an edit with.
ALTER TABLE updates ADD COLUMN handled TEXT;
