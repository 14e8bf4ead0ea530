"""The inbox contract `securities_balance`."""

from datetime import date
from typing import Any

from relay.errors import SettingsError
from relay.features.finance.balance import SELF_ONLY, Balance, check_balance, today
from relay.features.finance.model import FAILURES, LedgerError
from relay.features.finance.money import signed, won
from relay.features.finance.reconciliation import Reconciler
from relay.features.finance.settings import ledger_settings
from relay.features.inbox.api import Contract, Letter, Mode, Postponed, Verdict, device_of
from relay.runtime import Runtime

STOCK, BUDGET = "stock", "budget"
KEPT_DAYS = 30


class BalanceContract(Contract):
    """Books the balances up to the day `due`, and lets later ones wait. Use it for one pass."""

    name = "securities_balance"
    senders = (STOCK,)
    receivers = (BUDGET,)
    versions = (1, 2)
    purpose = "Bring the securities in the ledger into line with the broker's figures."
    trigger = "04:30 on the 1st, or `relay balance send`."
    retention = f"{KEPT_DAYS} days, then deleted by the settlement"
    handler = "the settlement"

    def __init__(self, rt: Runtime, due: date = date.max, reconciler: Reconciler | None = None):
        self._rt, self._due, self._reconciler = rt, due, reconciler
        self._unreadable: str | None = None

    def check_payload(self, payload: dict[str, Any], version: int) -> None:
        settings = self._rt.settings
        # A device that only sends need not know the owners. The one that books checks them.
        ledger = ledger_settings(settings)
        knows = "owners" in ledger.model_fields_set or not device_of(BUDGET, settings)
        owners = ledger.owners if knows else None
        check_balance(payload, version, on=today(self._rt), owners=owners)

    def schema(self, version: int) -> dict[str, Any]:
        return Balance.model_json_schema()

    def version_for(self, payload: dict[str, Any]) -> int:
        return 1 if "by_owner" not in payload and payload.get("owner_scope") == SELF_ONLY else 2

    def summary(self, payload: dict[str, Any]) -> str:
        balance = Balance.model_validate(payload)
        return f"{balance.as_of}: {won(balance.totals.total)} ({', '.join(balance.owners)})"

    def sort_key(self, payload: dict[str, Any]) -> str | None:
        return str(payload.get("as_of"))[:10]

    def handle(self, envelope: Letter, mode: Mode) -> Verdict:
        balance = Balance.model_validate(envelope.payload)
        if balance.as_of > self._due:
            return Verdict("pending", "it waits for the settlement.")
        # Once one balance has to wait, so must all after it, or they would supersede it.
        if self._unreadable is not None:
            raise Postponed(self._unreadable)
        if self._reconciler is None:
            self._reconciler = Reconciler(self._rt, dry_run=mode.dry_run, stop=mode.stop)
        try:
            owners = self._reconciler.apply(envelope.id, balance)
        except (LedgerError, SettingsError) as error:
            self._unreadable = f"the ledger cannot be read: {error}"
            raise Postponed(self._unreadable) from None
        details = {
            "owners": {owner: result.model_dump(mode="json") for owner, result in owners.items()}
        }
        faults = [
            f"{owner}: {result.status} ({signed(result.difference or 0)}): {result.detail}"
            for owner, result in owners.items()
            if result.status in FAILURES
        ]
        return Verdict("failed" if faults else "processed", "\n".join(faults) or None, details)

    def after_move(self, envelope: Letter) -> None:
        if self._reconciler is not None:
            self._reconciler.note_failure(envelope.id)


def for_inbox(rt: Runtime, watching: bool) -> BalanceContract:
    """The daemon's watch books nothing: a balance waits for its settlement."""
    return BalanceContract(rt, date.min if watching else date.max)
