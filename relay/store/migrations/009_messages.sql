-- `relay.features.messages.model.Message` explains these.
ALTER TABLE messages ADD COLUMN from_agent TEXT;
ALTER TABLE messages ADD COLUMN to_agent TEXT;
ALTER TABLE messages ADD COLUMN quoted TEXT;
ALTER TABLE messages ADD COLUMN chain TEXT;
ALTER TABLE messages ADD COLUMN hops INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN activity TEXT;
ALTER TABLE messages ADD COLUMN activity_note TEXT;
ALTER TABLE messages ADD COLUMN stop_requested INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN trouble TEXT;
CREATE INDEX messages_in_threads ON messages (re) WHERE re IS NOT NULL AND type != '결과';
CREATE INDEX messages_to_stop ON messages (position) WHERE stop_requested;

-- The agent that it is for, or '' for none.
ALTER TABLE untaken ADD COLUMN agent TEXT NOT NULL DEFAULT '';
-- The brake keeps it from every reader, until `relay resume`.
ALTER TABLE untaken ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
-- Its files are so slow to come that later messages from its device no longer wait for them.
ALTER TABLE untaken ADD COLUMN gave_way INTEGER NOT NULL DEFAULT 0;
CREATE INDEX untaken_by_agent ON untaken (agent, position);

CREATE INDEX outbox_held ON outbox (peer, position) WHERE held;
