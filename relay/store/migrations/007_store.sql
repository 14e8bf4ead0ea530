-- The latest commits, so that other processes wake only the waiters that each one concerns.
CREATE TABLE commits (
    number INTEGER PRIMARY KEY,
    writer TEXT NOT NULL,  -- random, for each process
    keys TEXT NOT NULL     -- the tables that it changed and the keys that it touched, one a line
) STRICT;
