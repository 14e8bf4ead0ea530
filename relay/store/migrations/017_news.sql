-- `relay.sync.envelopes.Envelope` explains the key.
ALTER TABLE outbox ADD COLUMN news_key TEXT;
CREATE UNIQUE INDEX outbox_news ON outbox (peer, kind, news_key) WHERE news_key NOT NULL;

-- `relay.features.messages.model.Message` explains these.
ALTER TABLE messages ADD COLUMN activity_at REAL NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN parent TEXT;
CREATE INDEX messages_by_parent ON messages (parent) WHERE parent NOT NULL AND type = '명령';
UPDATE messages SET parent = chain WHERE open AND hops = 1 AND via IS NULL;

-- What has been delivered and not taken now expires too.
UPDATE messages SET expires_at = sent_at + lifetime
WHERE type != '명령' AND detail = 'delivered' AND recipient != 'owner'
  AND (via IS NULL OR arrived = attempt);
