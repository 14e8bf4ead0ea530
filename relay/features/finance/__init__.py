"""The monthly balance, the ledgers and the settlement."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Money": ("commands:balance", "ledger_commands:ledger", "commands:settle")},
    operations=("operations", "ledger_operations"),
    jobs="jobs:jobs",
    inbox_topics="topic:for_inbox",
    after_inbox_pass="settlement:settle_late_balance",
)
