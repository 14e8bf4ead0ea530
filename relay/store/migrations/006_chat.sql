-- What the owner has typed in the chat. A row outlives its handling, to recognise a repeat.
CREATE TABLE typed (
    position INTEGER PRIMARY KEY,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    number INTEGER NOT NULL,   -- Telegram's id for it in that chat
    date INTEGER NOT NULL,
    message_id TEXT NOT NULL,  -- of the message that it became, if it became one
    body TEXT,                 -- until it has been obeyed
    answer TEXT,               -- until it has been posted
    UNIQUE (bot, chat, number, date)
) STRICT;
CREATE INDEX typed_unfinished ON typed (position) WHERE body IS NOT NULL OR answer IS NOT NULL;
