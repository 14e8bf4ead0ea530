"""The monthly balance, the ledgers and the settlement."""
