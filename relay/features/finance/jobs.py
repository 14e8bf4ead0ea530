"""The two monthly jobs: sending the balance, and settling it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date

from relay.errors import RelayError
from relay.features.finance.contract import BUDGET, STOCK
from relay.features.finance.money import won
from relay.features.finance.sender import build_balance, send_balance
from relay.features.finance.settings import balance_settings, ledger_settings
from relay.features.finance.settlement import settle
from relay.features.inbox.api import Mode, device_of
from relay.features.jobs.api import BALANCE_SEND, SETTLEMENT, Firing, Job
from relay.protocol.language import phrase
from relay.protocol.times import DAY, span
from relay.runtime import Runtime
from relay.settings.model import Settings

STALE_SECONDS = 7 * DAY
# The settlement reads what the balance job has sent, so it must never overtake it.
_BOOKS = "(books)"
_LAST_SCHEDULED = "balance.last_scheduled"


def sends_balance_here(settings: Settings) -> bool:
    """Whether stock lives on this device, and has a source to read."""
    source = balance_settings(settings).command or balance_settings(settings).file
    return bool(source) and not device_of(STOCK, settings)


def settles_here(settings: Settings) -> bool:
    """Whether budget lives on this device, with a ledger that may be written on a schedule."""
    ledger = ledger_settings(settings)
    # An older job may still write to Whooing at the same minute, so there the user must say so.
    auto = ledger.kind == "local" if ledger.auto is None else ledger.auto
    return "ledger" in settings.model_fields_set and auto and not device_of(BUDGET, settings)


def scheduled_balance(rt: Runtime, as_of: date, stop: threading.Event | None = None) -> str:
    """Send a slot's balance, and return the outcome. Running it again books nothing twice."""
    if rt.db.recall(_LAST_SCHEDULED) == str(as_of):
        return f"the balance of {as_of} has been sent already"
    if file := balance_settings(rt.settings).file:
        with suppress(OSError):  # The error is reported when the source is read.
            if (age := time.time() - file.stat().st_mtime) >= STALE_SECONDS:
                raise RelayError(
                    f"{file} has not changed for {span(age)}, so its figures were not sent. "
                    f"Update it, and run `relay balance send --as-of {as_of}`."
                )
    warnings: list[str] = []
    # The same id each time, so that budget recognises a second copy as a duplicate.
    envelope = build_balance(rt, as_of, warnings.append, message_id=f"balance-{as_of}", stop=stop)
    with rt.db.transaction():
        send_balance(rt, envelope)
        rt.db.remember(_LAST_SCHEDULED, str(as_of))
    if warnings:  # Log the warnings, since nobody is at a terminal.
        title = phrase("The balance of {date} was sent with warnings", date=as_of)
        rt.alert(rt.tr(title), "\n".join(warnings), source="balance", once=title)
    total = won(envelope.payload["totals"]["total"])
    return "; ".join([f"sent {total} as of {as_of}", *warnings[:3]])


def scheduled_settlement(rt: Runtime, as_of: date, stop: threading.Event | None = None) -> str:
    """Settle a slot, and return the outcome. Running it again books and sends nothing twice."""
    statement = settle(rt, as_of, Mode(stop=stop or threading.Event()), once=True).statement
    owners = [f"{balance.owner} {balance.words(korean=False)}" for balance in statement.balances]
    absence = [] if statement.arrived else ["no balance arrived"]
    return "; ".join([f"net worth {won(statement.sheet.net_worth)}", *owners, *absence])


def jobs(settings: Settings) -> Iterator[Job]:
    if sends_balance_here(settings):
        yield _monthly(BALANCE_SEND, "30 4 1 * *", scheduled_balance, settings)
    if settles_here(settings):
        yield _monthly(SETTLEMENT, "0 5 1 * *", scheduled_settlement, settings)


def _monthly(name: str, cron: str, work: Callable[..., str], settings: Settings) -> Job:
    def run(firing: Firing) -> str:
        # A run by hand, on any day, stands in for that month's slot.
        return work(firing.rt, firing.slot.date().replace(day=1), firing.stop)

    return Job(name, cron, settings.zone, run, retries=True, queue=_BOOKS)
