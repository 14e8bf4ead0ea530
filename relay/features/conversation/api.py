"""What other features may use of the conversation."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # What the page says and does as the chat would.
    from relay.features.conversation.orders import manner_of
    from relay.features.conversation.progress.card import cause
    from relay.features.conversation.progress.sight import gather as sights
    from relay.features.conversation.progress.troubles import heirs
    from relay.features.conversation.progress.wording import Wording
else:
    __getattr__ = deferred.attributes(__name__)
