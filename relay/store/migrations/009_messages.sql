ALTER TABLE messages ADD COLUMN trouble TEXT;

-- Its files are so slow to come that later messages from its device no longer wait for them.
ALTER TABLE untaken ADD COLUMN gave_way INTEGER NOT NULL DEFAULT 0;

CREATE INDEX outbox_held ON outbox (peer, position) WHERE held;
