"""The producers' SQL: the last state of each alert that they report."""

from relay.protocol.times import DAY
from relay.runtime import Runtime

# Alertmanager repeats a firing alert every few hours, which renews its row.
_KEPT_DAYS = 30


def change_state(rt: Runtime, source: str, key: str, state: str) -> bool:
    """Record an alert's state, inside a transaction, and return whether it is a new one."""
    sql = "SELECT state FROM producer_alerts WHERE source = ? AND key = ?"
    before = rt.db.value(sql, (source, key))
    row = {"source": source, "key": key, "state": state, "at": rt.now()}
    rt.db.insert("producer_alerts", row, on_conflict="REPLACE")
    return bool(before != state)


def prune(rt: Runtime) -> None:
    rt.db.execute("DELETE FROM producer_alerts WHERE at < ?", (rt.now() - _KEPT_DAYS * DAY,))
