-- `relay.features.messages.model.Message` explains `via` and `origin`.
ALTER TABLE messages RENAME COLUMN origin TO via;
ALTER TABLE untaken RENAME COLUMN origin TO via;
ALTER TABLE messages ADD COLUMN origin TEXT NOT NULL DEFAULT '';

-- Only the chat and the page could send as `owner`, but any caller could retry such an order, or
-- fill in `from_agent`. This device's name is known here only from a message that was for it.
UPDATE messages SET origin = CASE
    WHEN sender = 'owner' AND attempt = 1 THEN 'owner'
    WHEN via IS NOT NULL THEN via
    WHEN arrived THEN recipient
    ELSE ''
END;
