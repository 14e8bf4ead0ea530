"""The owner's chat with agents: whom the words reach, and how the work is shown and steered."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.conversation import drafts, settings, steering, talk

FEATURE = Feature(
    __name__,
    settings=lambda: settings.ConversationSections,
    chat=lambda: [talk.CHAT, steering.CHAT],
    tasks=lambda: [*drafts.TASKS],
    prune=lambda: [drafts.prune],
)
