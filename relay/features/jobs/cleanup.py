"""The daily `gc` job: every feature's pruning, and then the daily copy of the database."""

import time
from datetime import UTC, datetime
from itertools import chain

from relay.errors import RelayError
from relay.features.jobs.model import Firing
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.store import copies
from relay.store.failures import explained
from relay.store.locks import prune_locks
from relay.system.logs import log

DAILY_COPIES = 3
UPGRADE_COPY_DAYS = 30


def clean_up(firing: Firing) -> str:
    """No step's failure stops the rest, since a later one may be what frees the disk."""
    problems = []
    pruning = chain(*firing.rt.gather(lambda feature: feature.prune))
    for step in (*pruning, _prune_files, _copy_database):
        try:
            step(firing.rt)
        except (RelayError, OSError) as error:
            problems.append(str(error))
        except Exception as error:
            log.exception("gc.crashed")
            problems.append(f"A fault in relay ({error!r}). Please report it.")
    if problems:
        raise RelayError(" ".join(problems))
    return ""


def _prune_files(rt: Runtime) -> None:
    prune_locks(rt.paths.locks)
    for copy in copies.upgrade_copies(rt.paths.database):
        if time.time() - copy.stat().st_mtime > UPGRADE_COPY_DAYS * DAY:
            copy.unlink()


def _copy_database(rt: Runtime) -> None:
    """A damaged database raises, and displaces no older copy."""
    database = rt.paths.database
    rt.db.verify()
    with explained(database):
        copies.keep(database, f"relay-{datetime.now(UTC):%F}.db")
    for old in copies.daily_copies(database)[DAILY_COPIES:]:
        old.unlink()
