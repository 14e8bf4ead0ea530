"""Backups of the state and the settings, and going back to one."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.backups import operations, restorer

FEATURE = Feature(
    __name__,
    commands={"Running relay": ("commands:backup", "commands:restore")},
    operations=lambda: [operations],
    prune=lambda: [restorer.remove_leftovers],
)
