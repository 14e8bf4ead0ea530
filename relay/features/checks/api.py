"""What other features may use of checks."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # Getting a ping to its check.
    from relay.features.checks.model import Outcome, Ping
    from relay.features.checks.pings import LEAD, UnknownCheck, deliver as deliver_ping
else:
    __getattr__ = deferred.attributes(__name__)
