"""The daily job's copies of the database."""

from datetime import UTC, datetime

from relay.runtime import Runtime
from relay.store import copies
from relay.store.failures import explained
from relay.store.files import make_private_folder

KEPT = 3


def copy_database(rt: Runtime) -> None:
    """Add today's copy, and drop the oldest. A damaged database raises, and displaces none."""
    database, folder = rt.paths.database, rt.paths.state / copies.FOLDER
    rt.db.verify()
    make_private_folder(folder)
    unfinished = folder / "unfinished"
    try:
        with explained(database):
            copies.snapshot(database, unfinished)
        unfinished.replace(folder / f"relay-{datetime.now(UTC):%F}.db")
    finally:
        unfinished.unlink(missing_ok=True)
    for old in copies.daily_copies(database)[KEPT:]:
        old.unlink()
