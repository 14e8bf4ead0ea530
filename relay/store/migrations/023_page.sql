-- What the owner did about its failure: `dismissed`, or the id of the order that retries it.
ALTER TABLE messages ADD COLUMN dealt_with TEXT;
UPDATE messages SET dealt_with = 'dismissed' WHERE (id, attempt) IN (
    SELECT each.key, each.value FROM facts, json_each(facts.value) AS each
    WHERE facts.key = 'page.dismissed'
);
DELETE FROM facts WHERE key = 'page.dismissed';
CREATE INDEX messages_active ON messages (position) WHERE activity NOT NULL;

-- What another device has last told the page: of its `orders`, its `machinery`, or one order.
CREATE TABLE heard (
    subject TEXT NOT NULL,
    device TEXT NOT NULL,
    at REAL NOT NULL,
    gist TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (subject, device)
) STRICT;
