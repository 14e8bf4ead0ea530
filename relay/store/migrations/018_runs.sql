-- One agent's attempt at one order. It is the only record of who has an order.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    order_id TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    agent TEXT NOT NULL,                    -- a name, or `hook:` and the key of a worker's hook
    conversation TEXT NOT NULL DEFAULT '',
    stage TEXT NOT NULL,
    since REAL NOT NULL,
    proof TEXT NOT NULL,                    -- what showed that it is in this stage
    turn TEXT,                              -- the last turn that worked on it
    background TEXT NOT NULL DEFAULT '[]',  -- JSON: the work that its turns left running
    last_words TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE UNIQUE INDEX one_live_run ON runs (order_id) WHERE stage != 'over';
CREATE INDEX runs_by_order ON runs (order_id);

INSERT OR IGNORE INTO runs (order_id, attempt, agent, stage, since, proof)
SELECT m.id, m.attempt, replace(hook, 'hook-', 'hook:'), 'begun', coalesce(m.taken_at, 0), 'relay started it'
FROM worker_runs JOIN messages m ON m.id = message_id;
DROP TABLE worker_runs;

-- No turn is known for an order that was being worked on. Codex will tell of it, and any other
-- agent is reminded of its order.
INSERT OR IGNORE INTO runs (order_id, attempt, agent, conversation, stage, since, proof, turn, last_words)
SELECT m.id, m.attempt, name, record ->> '$.seat.conversation',
       iif(held.value = 'stalled', 'stalled', 'owing'), agents.since,
       iif(held.value = 'stalled', coalesce(m.activity_note, ''), 'relay was upgraded while it worked on this'),
       iif(held.value = 'stalled', 'earlier', NULL), record ->> '$.standing.last_words'
FROM agents, json_each(record, '$.standing.orders') held JOIN messages m ON m.id = held.key;

-- A message that was on offer may have reached the model, so it stays with that agent.
UPDATE untaken SET claimed_by = 'agent:' || name
FROM agents WHERE message_id = record ->> '$.standing.offer.id';

-- Of how to reach a program, only Codex's paths are still needed.
UPDATE agents SET record = json_object(
    'name', name,
    'named_at', record -> '$.named_at',
    'seat', json_object(
        'engine', record ->> '$.seat.engine',
        'folder', record ->> '$.seat.folder',
        'process', record -> '$.seat.process',
        'conversation', record ->> '$.seat.conversation',
        -- Which process a terminal's server is was not kept.
        'server', json(CASE WHEN record ->> '$.seat.is_shared' THEN record -> '$.seat.process'
                            WHEN record ->> '$.seat.contact.control' IS NOT NULL THEN '[0, 0]' END),
        'contact', json(iif(record ->> '$.seat.engine' = 'codex', json_object(
            'home', coalesce(record ->> '$.seat.contact.CODEX_HOME', ''),
            'program', coalesce(record ->> '$.seat.contact.program', 'codex'),
            'transcript', record ->> '$.seat.transcript'
        ), '{}'))
    ),
    'standing', json_object(
        'is_running', json(iif(running, 'true', 'false')),
        'since', since,
        'offers', json(iif(record ->> '$.standing.offer' IS NULL, '[]', json_array(json_object(
            'key', 'upgrade', 'message_id', record ->> '$.standing.offer.id'
        ))))
    )
);
ALTER TABLE agents DROP COLUMN has_orders;

-- An agent's record now holds what it waits for.
DROP TABLE keyboard_prompts;
