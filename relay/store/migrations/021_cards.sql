-- What an agent's device has told of the work on an order, or of a turn that is watched.
CREATE TABLE sightings (
    subject TEXT PRIMARY KEY,
    address TEXT NOT NULL,
    told_at REAL NOT NULL,
    record TEXT NOT NULL  -- JSON
) STRICT;
CREATE INDEX sightings_by_agent ON sightings (address, told_at);

-- What the chat shows of work in progress: cards, and trouble that still has its buttons.
CREATE TABLE shown (
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    record TEXT NOT NULL,  -- JSON
    PRIMARY KEY (kind, subject)
) STRICT;

CREATE INDEX messages_in_trouble ON messages (position)
WHERE type = '명령' AND (activity IN ('stalled', 'limited') OR trouble NOT NULL);
