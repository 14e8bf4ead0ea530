-- The built-in ledger gains debts, transfers and voids.

-- SQLite cannot widen a CHECK, so the table is made anew. The entries keep pointing at it.
PRAGMA defer_foreign_keys = ON;
CREATE TEMPORARY TABLE old_accounts AS SELECT * FROM ledger_accounts;
DROP TABLE ledger_accounts;
CREATE TABLE ledger_accounts (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('assets', 'liabilities', 'capital', 'income', 'expenses')),
    opened TEXT NOT NULL
) STRICT;
INSERT INTO ledger_accounts SELECT * FROM old_accounts;
DROP TABLE old_accounts;

-- An offset keeps a settled day's balance as it was, when something before that day changes.
ALTER TABLE ledger_entries ADD COLUMN kind TEXT NOT NULL DEFAULT 'valuation'
    CHECK (kind IN ('opening', 'valuation', 'offset', 'transfer', 'income', 'expense'));
-- The entry that this one reverses. Both are of the same kind and day.
ALTER TABLE ledger_entries ADD COLUMN voids INTEGER REFERENCES ledger_entries;
CREATE UNIQUE INDEX one_void_for_an_entry ON ledger_entries (voids) WHERE voids IS NOT NULL;
CREATE INDEX ledger_entries_by_day ON ledger_entries (day);

DROP TRIGGER ledger_entry_is_final;
UPDATE ledger_entries SET kind = 'opening' WHERE item = '기초잔액';
CREATE TRIGGER ledger_entry_is_final BEFORE UPDATE ON ledger_entries BEGIN
    SELECT raise(ABORT, 'an entry cannot be changed');
END;
