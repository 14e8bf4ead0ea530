"""What other features may use of the board."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # The device that keeps the board.
    from relay.features.board.settings import BoardSections
else:
    __getattr__ = deferred.attributes(__name__)
