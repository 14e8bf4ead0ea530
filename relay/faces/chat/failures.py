"""What the owner is told when a handler fails."""

from relay.errors import Crashed, StoreError
from relay.operations.dispatch import classify
from relay.runtime import Runtime


def explain(rt: Runtime, failure: Exception) -> str:
    """A StoreError is raised again, so that the update stays for when the disk works."""
    if isinstance(failure, StoreError):
        raise failure
    if isinstance(error := classify(rt, failure), Crashed):
        return "ERROR: this is a fault in relay. See the daemon's log, and please report it."
    return f"ERROR: {error}"
