"""What a feature needs to add a contract to the inboxes, and to send and process its letters."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # Defining a contract, and reading its payloads.
    from relay.features.inbox.contracts import Contract, Mode, Postponed, Verdict
    from relay.features.inbox.letters import (
        LARGEST,
        Invalid,
        Letter,
        Payload,
        parse_json,
        read_payload,
        whole,
    )

    # Sending a letter.
    from relay.features.inbox.catalogue import all_contracts
    from relay.features.inbox.delivery import deliver, wrap
    from relay.features.inbox.folders import device_of

    # Processing an inbox.
    from relay.features.inbox.catalogue import Catalogue
    from relay.features.inbox.folders import Inbox, holding, is_watched
    from relay.features.inbox.processor import Processed, Progress, process
    from relay.features.inbox.retention import expired

    # Reporting the outcome.
    from relay.features.inbox.commands import describe
    from relay.features.inbox.operations import FileOutcome, outcomes_of, report_sent
    from relay.features.inbox.page import InboxView, views as inbox_views
else:
    __getattr__ = deferred.attributes(__name__)
