"""Backups of the state and the settings, and the daily copies of the database."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Running relay": ("commands:backup", "commands:restore")},
    operations="operations",
    prune="daily:copy_database",
)
