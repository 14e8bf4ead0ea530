-- Days are ISO dates, and amounts are whole won. `ledger` is a value of the setting ledger.kind.

-- The built-in ledger.
CREATE TABLE ledger_accounts (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('assets', 'capital', 'income', 'expenses')),
    opened TEXT NOT NULL
) STRICT;

CREATE TABLE ledger_entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    day TEXT NOT NULL,
    debit TEXT NOT NULL REFERENCES ledger_accounts,
    credit TEXT NOT NULL REFERENCES ledger_accounts,
    amount INTEGER NOT NULL CHECK (amount > 0),
    item TEXT NOT NULL,
    memo TEXT NOT NULL,
    CHECK (debit != credit)
) STRICT;

-- Each account's debits less its credits, by day, so that a balance need not read every entry.
CREATE TABLE ledger_days (
    account TEXT NOT NULL,
    day TEXT NOT NULL,
    net INTEGER NOT NULL,
    PRIMARY KEY (account, day)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER ledger_entry_added AFTER INSERT ON ledger_entries BEGIN
    INSERT INTO ledger_days
    VALUES (new.debit, new.day, new.amount), (new.credit, new.day, -new.amount)
    ON CONFLICT DO UPDATE SET net = net + excluded.net;
END;

CREATE TRIGGER ledger_entry_removed AFTER DELETE ON ledger_entries BEGIN
    UPDATE ledger_days SET net = net - iif(account = old.debit, old.amount, -old.amount)
    WHERE account IN (old.debit, old.credit) AND day = old.day;
END;

CREATE TRIGGER ledger_entry_is_final BEFORE UPDATE ON ledger_entries BEGIN
    SELECT raise(ABORT, 'an entry cannot be changed');
END;

-- Every entry that relay set out to make in either ledger, written before it is made.
CREATE TABLE postings (
    id INTEGER PRIMARY KEY,
    ledger TEXT NOT NULL,
    account TEXT NOT NULL,
    as_of TEXT NOT NULL,
    difference INTEGER NOT NULL,
    target INTEGER NOT NULL,  -- the account's balance once the entry is in
    at REAL NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('sent', 'accepted', 'seen', 'void')),
    failed_envelope TEXT      -- the envelope that last went to failed/ over it
) STRICT;
CREATE UNIQUE INDEX one_open_posting ON postings (ledger, account)
    WHERE state IN ('sent', 'accepted');
CREATE INDEX postings_by_day ON postings (ledger, as_of);

-- What the newest balance of each day came to, for each owner.
CREATE TABLE reconciliations (
    ledger TEXT NOT NULL,
    as_of TEXT NOT NULL,
    owner TEXT NOT NULL,
    result TEXT NOT NULL,      -- JSON
    applied INTEGER NOT NULL,  -- whether any balance of that day was ever found or put in the books
    settlement TEXT,           -- the day of the settlement that first reported it
    PRIMARY KEY (ledger, as_of, owner)
) STRICT;

CREATE TABLE settlements (
    ledger TEXT NOT NULL,
    as_of TEXT NOT NULL,
    snapshot TEXT NOT NULL,    -- JSON
    waiting INTEGER NOT NULL,  -- for its month's balance
    PRIMARY KEY (ledger, as_of)
) STRICT;
