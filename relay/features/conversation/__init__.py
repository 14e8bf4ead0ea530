"""The owner's chat with agents: whom the words reach, and how the work is shown and steered."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.conversation import drafts, settings, steering, talk
    from relay.features.conversation.progress import chat as progress
    from relay.features.conversation.progress import keeper

FEATURE = Feature(
    __name__,
    settings=lambda: settings.ConversationSections,
    chat=lambda: [talk.CHAT, steering.CHAT, progress.CHAT],
    tasks=lambda: [*keeper.TASKS, *drafts.TASKS],
    prune=lambda: [drafts.prune],
)
