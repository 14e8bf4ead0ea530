"""Backups of the state and the settings, and going back to one."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Running relay": ("commands:backup", "commands:restore")},
    operations="operations",
    prune="restorer:remove_leftovers",
)
