"""The kinds of envelope that every version reads. A later kind waits until its peer lists it."""

FIRST_KINDS = frozenset({"message", "event", "inbox", "notification", "call", "answer", "rejected"})
