"""What other features may use of notifications."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # Making one, and mending what a producer gave.
    from relay.features.notifications.mail.charsets import decode_words
    from relay.features.notifications.model import (
        GRAVITY,
        LARGEST_BODY,
        StateChange,
        NotificationDraft,
        check_metadata_depth,
        mended,
    )

    # Logging it, and pushing it to the owner. `create` does both.
    from relay.features.notifications.operations import notification_create
    from relay.features.notifications.publication import (
        create as create_notification,
        log_alert,
        push as push_notification,
        record as record_notifications,
    )
    from relay.features.notifications.routing import Logged

    # Whose notification the owner has replied to.
    from relay.features.notifications.pushes import notifying_agents

    # Which device keeps the log.
    from relay.features.notifications.channels import Channels
    from relay.features.notifications.settings import NotificationSections

    # The log, for the page's frame and its socket.
    from relay.features.notifications.page import (
        choices as log_choices,
        filter_of as log_filter,
        news as log_news,
    )
else:
    __getattr__ = deferred.attributes(__name__)
