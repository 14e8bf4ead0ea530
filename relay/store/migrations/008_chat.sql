-- The chat's outbox: what Telegram has yet to accept.
CREATE TABLE posts (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    place TEXT NOT NULL,                  -- BOT:CHAT[:THREAD]
    priority INTEGER NOT NULL,
    action TEXT NOT NULL DEFAULT 'send',  -- or 'edit', or 'react'
    step INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,          -- of an edit, by the machine's clock
    content TEXT                          -- null if its kind words it when its turn comes
) STRICT;
CREATE INDEX posts_by_queue ON posts (place, kind, priority, due);
CREATE INDEX posts_by_subject ON posts (kind, subject);

-- What each message in a chat is about. `number` is Telegram's id for it there.
CREATE TABLE posted (
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    place TEXT NOT NULL,
    at REAL NOT NULL,  -- when it was posted, or last edited
    PRIMARY KEY (bot, chat, number, kind, subject)
) STRICT, WITHOUT ROWID;
CREATE INDEX posted_by_subject ON posted (kind, subject);

-- `relay.telegram.limiter.Limiter` explains the columns.
CREATE TABLE limiters (
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    noted REAL NOT NULL,
    rested REAL NOT NULL,
    flood_ends REAL NOT NULL,
    retry_at REAL NOT NULL,
    failures INTEGER NOT NULL,
    problem TEXT,
    UNIQUE (bot, chat)
) STRICT;

-- What has arrived from Telegram. A row outlives its handling, to recognise a repeat.
CREATE TABLE updates (
    position INTEGER PRIMARY KEY,
    bot INTEGER NOT NULL,
    bot_name TEXT NOT NULL,
    key TEXT NOT NULL,
    at REAL NOT NULL,
    call_id TEXT NOT NULL,  -- under which it is handled, however often a crash repeats that
    body TEXT,              -- the whole update, until it has been handled
    UNIQUE (bot, key)
) STRICT;
CREATE INDEX updates_unhandled ON updates (position) WHERE body IS NOT NULL;

INSERT INTO posts (kind, subject, place, priority, step)
SELECT 'line', message_id, iif(recipient = 'owner', ':private', recipient || ':lines'), 40, steps_done
FROM unposted WHERE queue ORDER BY position;
DELETE FROM unposted WHERE queue;

INSERT INTO posts (kind, subject, place, priority)
SELECT 'push', position, substr(channel, length('telegram:')), 30 FROM pushes ORDER BY position;
DROP TABLE pushes;
DROP TABLE push_pace;

INSERT INTO posts (kind, subject, place, priority, content)
SELECT 'answer', message_id, ':' || chat, 20, json_object('text', answer, 'reply_to', number)
FROM typed WHERE answer IS NOT NULL ORDER BY position;
INSERT OR IGNORE INTO posted
SELECT bot, chat, number, 'line', message_id, ':' || chat, date
FROM typed WHERE message_id IN (SELECT id FROM messages WHERE sender = 'owner');
INSERT INTO updates (bot, bot_name, key, at, call_id, body)
SELECT bot, ifnull(body ->> 'bot_name', ''), format('%d:%d:%d', chat, number, date), date,
    message_id, '{"message":' || body || '}'
FROM typed ORDER BY position;
DROP TABLE typed;

-- Only plain sends wait here now.
DROP INDEX unposted_by_turn;
ALTER TABLE unposted DROP COLUMN queue;
ALTER TABLE unposted DROP COLUMN steps_done;
CREATE INDEX unposted_by_turn ON unposted (recipient, position);
