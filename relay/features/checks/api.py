"""What other features may use of checks."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # Getting a ping to its check.
    from relay.features.checks.model import Outcome, Ping
    from relay.features.checks.pings import LEAD, UnknownCheck, deliver as deliver_ping

    # How the checks stand, for the page.
    from relay.features.checks.catalogue import watchers
    from relay.features.checks.operations import CheckView, views_here as checks_here
else:
    __getattr__ = deferred.attributes(__name__)
