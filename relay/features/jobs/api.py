"""What a feature needs to fill `Feature.jobs`."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    from relay.features.jobs.model import Job, Firing

    # The names that no job of the user's may have.
    from relay.features.jobs.settings import BALANCE_SEND, SETTLEMENT
else:
    __getattr__ = deferred.attributes(__name__)
