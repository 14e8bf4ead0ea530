"""What other features may use of jobs."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    from relay.features.jobs.model import Job, Firing

    # The names that no job of the user's may have.
    from relay.features.jobs.settings import BALANCE_SEND, GC, SETTLEMENT

    # How the jobs stand, for the page.
    from relay.features.jobs.operations import JobView, views as job_views
else:
    __getattr__ = deferred.attributes(__name__)
