-- A call that the owner asked for in the chat, under the call's id.
CREATE TABLE errands (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    device TEXT NOT NULL,
    request TEXT NOT NULL,    -- JSON
    place TEXT NOT NULL,
    number INTEGER NOT NULL,  -- the message that was typed or tapped
    edits INTEGER NOT NULL,   -- whether the outcome replaces that message
    expected REAL NOT NULL,   -- when its answer is overdue
    stage TEXT NOT NULL CHECK (stage IN ('waiting', 'overdue', 'done'))
) STRICT;
