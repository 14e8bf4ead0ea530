"""The checks' SQL."""

import json
from collections.abc import Collection
from dataclasses import asdict

from relay.features.checks.model import Check, Outage
from relay.store.database import Database

_LAST_LOOK = "checks.last_look"


def check(db: Database, name: str) -> Check | None:
    row = db.one("SELECT * FROM checks WHERE name = ?", (name,))
    return Check(**row) if row else None


def save_check(db: Database, changed: Check) -> None:
    db.insert("checks", asdict(changed), on_conflict="REPLACE")


def outage(db: Database, device: str) -> Outage | None:
    row = db.one("SELECT * FROM outages WHERE device = ?", (device,))
    return Outage(**row) if row else None


def save_outage(db: Database, changed: Outage) -> None:
    """Keep it, unless the owner has since been told something newer."""
    db.execute(
        "INSERT INTO outages VALUES (:device, :is_down, :silent_since, :told_at)"
        " ON CONFLICT DO UPDATE SET is_down = :is_down, silent_since = :silent_since,"
        " told_at = :told_at WHERE told_at < :told_at",
        changed.model_dump(),
    )


def keep_only(db: Database, checks: Collection[str], devices: Collection[str]) -> None:
    """Forget what is no longer watched, so that it starts afresh if it comes back."""
    others = "NOT IN (SELECT value FROM json_each(?))"
    db.execute(f"DELETE FROM checks WHERE name {others}", (json.dumps([*checks]),))
    db.execute(f"DELETE FROM outages WHERE device {others}", (json.dumps([*devices]),))


def last_look(db: Database) -> float:
    return float(db.recall(_LAST_LOOK, 0))


def save_last_look(db: Database, at: float) -> None:
    with db.transaction(synced=False):
        db.remember(_LAST_LOOK, at)
