"""The monthly balance, the ledgers and the settlement."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.finance import (
        contract,
        jobs,
        ledger_operations,
        operations,
        page,
        settings,
        settlement,
    )

FEATURE = Feature(
    __name__,
    settings=lambda: settings.FinanceSections,
    commands={"Money": ("commands:balance", "ledger_commands:ledger", "commands:settle")},
    operations=lambda: [operations, ledger_operations, page],
    jobs=lambda: jobs.jobs,
    inbox_contract=lambda: contract.for_inbox,
    after_inbox_pass=lambda: settlement.after_inbox_pass,
)
